#define EXPECT(left, relation, right) \
  do { \
    const cl_long actual_ = (cl_long)(left), expected_ = (cl_long)(right); \
    if (!(actual_ relation expected_)) { \
      printf("%s: expected %s %s (%lld), actual %lld\n", #left, #relation, #right, (long long)expected_, (long long)actual_); \
      wrong++; \
      return; \
    } \
  } while (0)
