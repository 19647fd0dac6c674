kernel void put_value(global uint *out) { *out = VALUE; }
kernel void idle(void) {}
