/* The headers of OpenCL 2.0 lack these. */
#ifdef __cplusplus
extern "C" {
#endif
cl_program clCreateProgramWithIL(cl_context, const void *, size_t, cl_int *);
cl_int clSetProgramSpecializationConstant(cl_program, cl_uint, size_t, const void *);
#ifdef __cplusplus
}
#endif
