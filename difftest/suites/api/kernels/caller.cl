uint callee(void);
kernel void put_value(global uint *out) { *out = callee(); }
