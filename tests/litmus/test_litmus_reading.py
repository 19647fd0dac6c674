import pytest
from hypothesis import given
from hypothesis import strategies as st

from difftest.errors import UsageError
from difftest.suites.litmus.program import GLOBAL, LOCAL, Access, Fence
from difftest.suites.litmus.read import formats
from difftest.suites.litmus.recipe import load_files
from difftest.suites.litmus.reference.checker import check

PTX = """GPU_PTX passing
"a note"
{ 0:.reg .b64 r1 = x; 0:.reg .b64 r2 = y; 1:.reg .b64 r1 = x; 1:.reg .b64 r2 = y; 1:.reg .s32 r4 = 7; }
 P0                | P1                      ;
 mov.s32 r0, 1     | ld.cg.s32 r0, [r2]      ;
 st.cg.s32 [r1],r0 | setp.eq.s32 p, r0, 1    ;
 membar.gl         | membar.gl               ;
 st.cg.s32 [r2],r0 | @p ld.cg.s32 r4, [r1]   ;
ScopeTree (device (kernel (cta (warp P0)) (cta (warp P1))))
x: global, y: global
~exists (1:r0=1 /\\ 1:r4=0)
"""
LOG = """RACE_OPENCL Reads-p0::p1
{}
 P0  | P1  ;
 MOV | LD  ;
 ST  | LD  ;
exists (1:r10=0 /\\ 1:r2=1)
(device (kernel (cta (warp P0) (warp P1))))
x:shared

Test Reads Allowed
Histogram (0 states)
"""
C_LIKE = """OPENCL counting
(* Les accents sont permis: é *)
{ [x] = 5; int a[2] = {3, 4}; }
P0@wg 0, dev 0 (global int* x, global int* a) {
  int r = 0;
  if (*x == 5 && a[1] > *a) r = a[*x - 4] * -2; else r = 1; // the first branch
}
forall (0:r=-8)
"""


def states(text):
    test = formats.parse(text)
    return {test.describe(outcome) for outcome in check(test).allowed}


def test_ptx_maps_to_opencl():
    test = formats.parse(PTX)
    assert Fence(GLOBAL | LOCAL, "seq_cst", "device") in test.threads[0].body
    assert test.threads[0].group != test.threads[1].group
    assert states(PTX) == {"1:r0=0; 1:r4=7;", "1:r0=1; 1:r4=1;"}
    assert "1:r0=1; 1:r4=0;" in states(PTX.replace("membar.gl", "membar.cta"))


def test_ptx_atomics_and_address_dependencies():
    text = """GPU_PTX updates
    { 0:.reg .b64 r1 = x; x = 4; }
    P0; atom.global.cas.b32 r0,[r1],4,9; and.b32 r2,r0,0; add.u64 r1,r1,r2; red.add.s32 [r1],3; atom.exch.b32 r3,[r1],1;
    exists (0:r0=4 /\\ 0:r3=12 /\\ x=1)"""
    assert states(text) == {"0:r0=4; 0:r3=12; x=1;"}
    assert check(formats.parse(text.replace("r2,r0,0", "r2,r0,4"))).undefined == "it indexes outside an array"


def test_a_log_with_bare_opcodes():
    test = formats.parse(LOG)
    assert (test.name, test.locations["x"].space) == ("Reads", LOCAL)
    assert test.threads[0].body == (Access("store", "x", value=1, order="relaxed", scope="work_group", form="bare"),)
    assert [access.target for access in test.threads[1].body] == ["r2", "r10"]


def test_c_expressions():
    assert states(C_LIKE) == {"0:r=-8;"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1, column 1: unexpected end of file; expected OPENCL"),
        (C_LIKE.replace("r = 0;", "r = 0"), "line 6, column 3: unexpected 'if'"),
        (C_LIKE.replace("else r", "else q"), "line 6, column 54: q is not a declared"),
        (C_LIKE.replace("0:r=", "0:s="), "line 8, column 9: s is not a location or a register of P0"),
        (C_LIKE.replace("= 0;", "= atomic_load(x, 1);"), "line 5, column 11: atomic_load takes 1"),
        (C_LIKE.replace("= 0;", "= 99999999999;"), "line 5, column 11: 99999999999 does not fit"),
        (C_LIKE.replace("= 0;", "= " + "-" * 5000 + "1;"), "line 5, .* nests more than"),
        (C_LIKE.replace("int r = 0;", "int r;" + "r = *x;" * 300), "too large"),
        (PTX.replace("@p ld.cg", "@p tex.2d"), "line 8, column 25: .2d has no OpenCL form"),
        (PTX.replace("| membar.gl", ""), "line 7, column 2: this row has 1 columns"),
        (PTX.replace("(cta (warp P1))", ""), "line 9, .* leaves out P1"),
        (LOG.replace("x:shared", "x:shared; y:global"), r"line 5, column 2: the test has 2 locations \(x, y\)"),
        (LOG.replace(" /\\ 1:r2=1", ""), "does not say which LD fills which"),
        (LOG.replace("MOV", "   "), "no MOV comes before this ST"),
        (LOG + LOG, "several tests"),
    ],
)
def test_errors_name_the_place_and_the_cause(text, message):
    with pytest.raises(UsageError, match=message):
        formats.parse(text)


@pytest.mark.parametrize("text", [PTX, LOG, C_LIKE])
def test_files_as_people_save_them(text, tmp_path):
    path = tmp_path / "mon test é.litmus"
    path.write_bytes(("\ufeff\n" + text.replace("  ", "\t")).replace("\n", " \r\n").encode())
    assert load_files([path])[0].test == formats.parse(text)


@given(st.sampled_from([PTX, LOG, C_LIKE]), st.data())
def test_damaged_text_is_read_or_refused(text, data):
    for _ in range(5):
        start, source = (data.draw(st.integers(0, len(text))) for _ in "ab")
        damaged = text[:start] + text[source:][: data.draw(st.integers(0, 6))] + text[start + 3 :]
        try:
            assert check(formats.parse(damaged)).allowed
        except UsageError as error:
            assert str(error).startswith("line ")
