/* The work-item functions, which kernels and C twins share. */
#pragma GCC visibility push(default) /* a twin is compiled with hidden visibility */
unsigned get_work_dim(void);
size_t get_global_size(unsigned dimension);
size_t get_global_id(unsigned dimension);
size_t get_local_size(unsigned dimension);
size_t get_enqueued_local_size(unsigned dimension);
size_t get_local_id(unsigned dimension);
size_t get_num_groups(unsigned dimension);
size_t get_group_id(unsigned dimension);
size_t get_global_offset(unsigned dimension);
size_t get_global_linear_id(void);
size_t get_local_linear_id(void);
void barrier(unsigned flags);
#pragma GCC visibility pop
enum { CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE = 2 };
