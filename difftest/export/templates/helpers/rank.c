/* Orders the values, with -0 below +0, and NaN past the infinities. */
static cl_{{ t.signed.name }} {{ t.name }}_rank(cl_{{ t.name }} x) { cl_{{ t.signed.name }} n = {{ "x" if t.size == 2 else t.name ~ "_bits(x)" }}; return n < 0 ? n ^ {{ "%#x" % t.signed.high }} : n; }
