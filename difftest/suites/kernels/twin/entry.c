/* Follows a twin's text. DT_CALL is the generated call of its function. */
#pragma GCC visibility push(default)
_Noreturn void dt_fail(int kind, const char *what);
void dt_add_variables(void) {}
void dt_entry(char **dt_arguments) {
  size_t dt_index = get_global_id(0);
  DT_CALL
}
#pragma GCC visibility pop

_Noreturn void dt_exit(int status) { dt_fail(1 /* DT_UNDEFINED */, "calls exit"); }
