"""An application that reaches its kernels in every way that the layer must follow, and then crashes."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pyopencl as cl

SOURCE = """#include "scale.h"
kernel void scale(global const float *in, global uchar *out, global int *unused, local float *own) {
  size_t i = get_global_id(0); own[i % 8] = 0;
  if (unused)
    *unused = 1;
  ((global float *)out)[i] = sqrt(in[i]) * SCALE;
}
kernel void copy(read_only image2d_t image, sampler_t sampler, global uint *out) {
  out[get_global_id(0)] = read_imageui(image, sampler, (int2)(get_global_id(0), 0)).x;
}
kernel void held(global int *out) { *out = 1; }
kernel void racy(global const int *in, global int *out) {
  int next = in[(get_global_id(0) + 1) % 64];
  out[get_global_id(0)] = next - next;
}"""
LINKED = "int twice(int);\nkernel void linked(global int *x) { x[get_global_id(0)] = twice(x[get_global_id(0)]); }"
UNIT = '#include "two.h"\nint twice(int x) { return TWO * x; }'

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)


def buffer(values, dtype, flags=0):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR | flags, hostbuf=np.array(values, dtype))


def scale(program, start, count):
    kernel, out = cl.Kernel(program, "scale"), buffer([0] * 64, "f4")
    for _ in range(count):
        kernel(
            queue,
            (64,),
            (8,),
            buffer(range(start, start + 64), "f4", cl.mem_flags.HOST_NO_ACCESS),
            out,
            None,
            cl.LocalMemory(32),
        )
    result = np.empty(64, "f4")
    cl.enqueue_copy(queue, result, out)
    return result


if sys.argv[1:]:
    scale(cl.Program(context, context.devices, [Path(sys.argv[1]).read_bytes()]).build(), 100, 1)
    sys.exit()

Path("include").mkdir()
Path("include/scale.h").write_text("#define SCALE 3\n")
program = cl.Program(context, SOURCE.replace("\n", "\r\n")).build("-I include")
print(scale(program, 0, 5)[4], flush=True)
Path("binary").write_bytes(program.get_info(cl.program_info.BINARIES)[0])
subprocess.run([sys.executable, __file__, "binary"], check=True)

texel = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
image = cl.create_image(context, flags, texel, (8, 2), hostbuf=np.arange(64, dtype="u1"))
sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
thread = threading.Thread(target=program.copy, args=(queue, (16,), None, image, sampler, buffer([0] * 16, "u4")))
thread.start()
thread.join()

event, both = cl.UserEvent(context), buffer(range(64), "i4")
program.held(queue, (1,), None, both, wait_for=[event])
event.set_status(cl.command_execution_status.COMPLETE)
program.racy(queue, (64,), (64,), both, both)

header = cl.Program(context, "#define TWO 2")
units = [cl.Program(context, LINKED).compile(), cl.Program(context, UNIT).compile(headers=[("two.h", header)])]
whole = buffer(range(2048), "i4")
cl.link_program(context, units).linked(queue, (64,), None, whole.get_sub_region(4096, 256))
os.abort()
