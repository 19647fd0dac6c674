kernel void idle(void) {}
