enum { NO_POINTER = 1 }; /* stands for the status of a function that fails by returning NULL */

/* Ends the trial unless the call gives one of the statuses. With MAY_FAIL, an error that is allowed ends it too. */
#define EXPECT_STATUS(call, ...) STATUS_IN(0, call, #call, #__VA_ARGS__, __VA_ARGS__)
#define MAY_FAIL(call, ...) STATUS_IN(1, call, #call, #__VA_ARGS__, __VA_ARGS__)
#define STATUS_IN(may_fail, call, call_text, allowed_text, ...) \
  do { \
    cl_int status = 0; \
    const cl_int allowed_[] = {__VA_ARGS__}, actual_ = (call); \
    int listed_ = ((void)status, 0); \
    for (size_t i = 0; i < sizeof(allowed_) / sizeof(*allowed_); i++) \
      listed_ |= actual_ == allowed_[i]; \
    if (!listed_) \
      printf("%s: expected %s, actual %d\n", call_text, allowed_text, actual_), wrong++; \
    if (!listed_ || (may_fail && actual_)) \
      return; \
  } while (0)
