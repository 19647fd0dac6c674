kernel void count(global uint *numbers, uint first) { numbers[get_global_id(0)] = first + (uint)get_global_id(0); }
