kernel void broken(global uint *out) { *out = undeclared; }
