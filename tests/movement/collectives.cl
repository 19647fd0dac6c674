/* Collectives for a device that has none, written from the specification. Each reads the other work-items' operands
   from the kernel's buffer `a`, at rows around its own `i`. Sub-groups have 8 work-items. */
#define get_max_sub_group_size() 8u
#define get_sub_group_id() ((uint)get_local_id(0) / 8)
#define get_sub_group_local_id() ((uint)get_local_id(0) % 8)
#define get_sub_group_size() min(8u, (uint)get_local_size(0) - 8 * get_sub_group_id())
#define LANE get_sub_group_local_id()
#define OVER(count, start, step) \
  ({ int r = start; for (uint k = 0; k < (count); k++) { int x = a[i - LANE + k]; r = step; } r; })

#define sub_group_reduce_add(_) OVER(get_sub_group_size(), 0, r + x)
#define sub_group_scan_inclusive_max(_) OVER(LANE + 1, INT_MIN, max(r, x))
#define sub_group_scan_exclusive_min(_) OVER(LANE, INT_MAX - FAULT, min(r, x))
#define sub_group_any(_) OVER(get_sub_group_size(), 0, r || x)
#define sub_group_broadcast(_, n) a[i - LANE + (n)]
