"""Reads the C-like OPENCL format. Every access is lifted out of its expression, so that expressions are pure."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from difftest.spec.atomics import ORDERS, SCOPES
from difftest.suites.litmus import program
from difftest.suites.litmus.program import Access, Assign, Barrier, Binary, Expression, Fence, If, Statement
from difftest.suites.litmus.read import syntax
from difftest.suites.litmus.read.syntax import GAVE_UP, LitmusError, Node, children, identifier, number, tokens

LOOP_TRIES = 2  # a loop tests its condition this often, and then its thread gives up
MAX_ACCESSES = 200  # of a thread, once its loops are unrolled

_ORDERS = {f"memory_order_{order}": order for order in ORDERS}
_SCOPES = {f"memory_scope_{scope}": scope for scope in SCOPES} | {"memory_scope_all_devices": "all_svm_devices"}
_FLAGS = {"CLK_GLOBAL_MEM_FENCE": program.GLOBAL, "CLK_LOCAL_MEM_FENCE": program.LOCAL}
_OLD_FENCES = {"mem_fence": "acq_rel", "read_mem_fence": "acquire", "write_mem_fence": "release"}
# Function: its operation, and how many arguments come before the orders.
_ATOMICS = {"atomic_load": ("load", 1), "atomic_store": ("store", 2), "atomic_exchange": ("exchange", 2)}
_ATOMICS |= {f"atomic_fetch_{key}": (key, 2) for key in program.FETCHES}
_ATOMICS |= {f"atomic_{key}": (key, 3) for key in ("compare_exchange_strong", "compare_exchange_weak")}


def read(text: str) -> program.Test:
    tree = syntax.parse_tree(text, "c_like")
    for entry in tree.find_data("register"):
        raise LitmusError.at(entry, "in this format a register gets its value in its thread")
    lengths = {name: len(values) for name, values in syntax.initial_memory(tree).items()}
    locations: dict[str, program.Location] = {}
    threads, obstacle = [], ""
    for index, node in enumerate(children(tree, "thread")):
        title, group, device, *parameters, body = node.children
        syntax.check_title(title, index)
        pointers = {}
        for parameter in parameters:
            name, words = identifier(parameter.children[-1]), {word.strip("_") for word in tokens(parameter, "TYPE")}
            space = program.LOCAL if "local" in words else program.GLOBAL
            unqualified = not words & {"local", "global"}
            declared = program.Location(space, volatile="volatile" in words, unqualified=unqualified)
            if locations.setdefault(name, declared).space != space:
                obstacle = f"{name} is declared both global and local"
            pointers[name] = lengths.get(name, 1)
        lowering = _Lowering(pointers)
        lowering.statement(body)
        place = (number(group) if group else index, number(device) if device else 0)
        threads.append(program.Thread(tuple(lowering.out), index, *place))
    return syntax.assemble(tree, text, locations, threads, obstacle)


class _Lowering:
    def __init__(self, pointers: Mapping[str, int]) -> None:
        self.pointers = pointers  # the length of each array
        self.registers: set[str] = set()
        self.out: list[Statement] = []
        self.temporaries: list[str] = []  # the registers made up so far
        self.beside: tuple[str, ...] = ()

    @contextmanager
    def nested(self) -> Iterator[list[Statement]]:
        outer, self.out = self.out, []
        yield self.out
        self.out = outer

    def statement(self, node: Node) -> None:
        match node.data, node.children:
            case (("block" | "body"), statements):
                self.sequence(statements)
            case "declaration", [*_, name, value]:
                if identifier(name) in {*self.registers, *self.pointers, GAVE_UP}:
                    raise LitmusError.at(name, f"the name {name} is taken")
                self.registers.add(identifier(name))
                self.assign(identifier(name), self.value(value) if value else 0)
            case "assignment", [target, value] if target.data == "name":
                self.assign(self.register(target), self.value(value))
            case "assignment", [target, value]:
                self.access(Access("store", "", value=self.value(value)), *self.place(target))
            case "branch", [condition, then, otherwise]:
                test = self.value(condition)
                with self.nested() as taken:
                    self.statement(then)
                with self.nested() as other:
                    self.sequence([otherwise] if otherwise else [])
                self.out.append(If(test, tuple(taken), tuple(other)))
            case "loop", _:
                self.loop(node, LOOP_TRIES)
            case "labelled", [label, effect]:
                self.statement(effect)
                if self.out and isinstance(self.out[-1], Barrier):
                    self.out[-1] = replace(self.out[-1], label=str(label))
            case _, [expression]:
                self.value(expression)

    def sequence(self, nodes: list[Node]) -> None:
        """Lowers the statements of a block. Those after a loop run only if the thread did not give up on it."""
        in_scope, guarded = set(self.registers), list[list[Statement]]()
        for node in nodes:
            self.statement(node)
            if any(node.find_data("loop")):
                guarded.append(self.out)
                self.out = []
        for earlier in reversed(guarded):
            if self.out:
                earlier.append(If(Binary("==", GAVE_UP, 0), tuple(self.out)))
            self.out = earlier
        self.registers = in_scope

    def loop(self, node: Node, tries: int) -> None:
        condition, body = node.children
        test = self.value(condition)
        with self.nested() as again:
            if tries == 1:
                again.append(Assign(GAVE_UP, 1))
            else:
                self.statement(body)
                with self.nested() as rest:
                    self.loop(node, tries - 1)
                again += [If(Binary("==", GAVE_UP, 0), tuple(rest))] if any(body.find_data("loop")) else rest
        self.out.append(If(test, tuple(again)))

    def assign(self, register: str, value: Expression) -> None:
        last = self.out[-1] if self.out else None
        if isinstance(last, Access) and last.target == value and last.target in self.temporaries:
            self.out[-1] = replace(last, target=register)
        else:
            self.out.append(Assign(register, value))

    def temporary(self) -> str:
        self.temporaries.append(f"{syntax.TEMPORARY}{len(self.temporaries)}")
        return self.temporaries[-1]

    def register(self, node: Node) -> str:
        if node.data != "name" or identifier(node.children[0]) not in self.registers:
            what = node.children[0] if node.data == "name" else "this"
            raise LitmusError.at(node, f"{what} is not a declared int variable")
        return identifier(node.children[0])

    def value(self, node: Node) -> Expression:
        if len(self.temporaries) > MAX_ACCESSES:
            raise LitmusError.at(node, f"the test is too large: a thread has more than {MAX_ACCESSES} accesses")
        match node.data, node.children:
            case "number", [digits]:
                return number(digits)
            case "prefix", [sign, operand]:
                value = self.value(operand)
                forms = {"-": Binary("-", 0, value), "!": Binary("==", value, 0), "~": Binary("^", value, -1)}
                form = forms[sign.children[0]]
                return program.evaluate(form, {}) if isinstance(value, int) else form
            case "binary", [left, sign, right]:
                outer, start = self.beside, len(self.temporaries)
                first = self.value(left)
                self.beside = (*outer, *self.temporaries[start:])
                second = self.value(right)
                self.beside = outer
                return Binary(str(sign), first, second)
            case "logical", [left, sign, right]:
                result = self.temporary()
                self.out.append(Assign(result, Binary("!=", self.value(left), 0)))
                with self.nested() as rest:
                    rest.append(Assign(result, Binary("!=", self.value(right), 0)))
                self.out.append(If(Binary("==", result, int(sign == "&&")), tuple(rest)))
                return result
            case (("dereference" | "subscript"), _):
                return self.access(Access("load", ""), *self.place(node))
            case "call", [name, *arguments]:
                return self.call(node, str(name), arguments)
        return self.register(node)

    def place(self, node: Node) -> tuple[str, Expression]:
        """The array and index of `*p` or `p[i]`."""
        if node.data == "dereference":
            return self.pointer(node.children[0])
        if node.data == "subscript" and identifier(node.children[0]) in self.pointers:
            return identifier(node.children[0]), self.value(node.children[1])
        raise LitmusError.at(node, "expected *p or p[i], where p is a parameter of the thread")

    def pointer(self, node: Node) -> tuple[str, Expression]:
        match node.data, node.children:
            case "name", [name] if identifier(name) in self.pointers:
                return identifier(name), 0
            case "address", [place]:
                return self.place(place)
            case "binary", [base, "+", offset]:
                array, index = self.pointer(base)
                return array, Binary("+", index, self.value(offset)) if index else self.value(offset)
        raise LitmusError.at(node, "expected a pointer that is a parameter of the thread")

    def access(self, access: Access, array: str, index: Expression) -> str:
        register = self.temporary()
        target = "" if access.operation == "store" else register
        access = replace(access, location=array, target=target, beside=self.beside)
        self.out.append(program.indexed(access, index, self.pointers[array]))
        return register

    def call(self, node: Node, name: str, arguments: list[Node]) -> Expression:
        def expect(*counts: int) -> None:
            if len(arguments) not in counts:
                raise LitmusError.at(node, f"{name} takes {' or '.join(map(str, counts))} arguments")

        if name in ("barrier", "work_group_barrier"):
            expect(1)
            self.out.append(Barrier(_spaces(arguments[0])))
        elif name in _OLD_FENCES:
            expect(1)
            self.out.append(Fence(_spaces(arguments[0]), _OLD_FENCES[name], "work_group"))
        elif name == "atomic_work_item_fence":
            expect(3)
            flags, order, scope = arguments
            self.out.append(Fence(_spaces(flags), _constant(order, _ORDERS), _constant(scope, _SCOPES)))
        elif name.removesuffix("_explicit") in _ATOMICS:
            operation, count = _ATOMICS[name.removesuffix("_explicit")]
            access = Access(operation, "", order="seq_cst", failure_order="seq_cst", form="plain")
            if name.endswith("_explicit"):
                end = count + (2 if access.compares else 1)  # a compare-exchange also has an order for failure
                expect(end, end + 1)
                orders = [_constant(argument, _ORDERS) for argument in arguments[count:end]]
                scope_name = _constant(arguments[end], _SCOPES) if arguments[end:] else "device"
                access = Access(operation, "", order=orders[0], failure_order=orders[-1], scope=scope_name)
            else:
                expect(count)
            return self.atomic(access, arguments[:count])
        else:
            raise LitmusError.at(node, f"{name} is not an atomic function, a fence or a barrier of OpenCL C 2.0")
        return 0

    def atomic(self, access: Access, arguments: list[Node]) -> Expression:
        place = self.pointer(arguments[0])
        if access.operation != "load":
            access = replace(access, value=self.value(arguments[-1]))
        if not access.compares:
            old = self.access(access, *place)
            return 0 if access.operation == "store" else old
        succeeded, holder = self.temporary(), arguments[1]
        in_register = holder.data == "address" and holder.children[0].data == "name"
        memory = None if in_register else self.pointer(holder)
        expected = self.access(Access("load", ""), *memory) if memory else self.register(holder.children[0])
        old = self.access(replace(access, expected=expected, succeeded=succeeded), *place)
        with self.nested() as failed:
            if memory:
                self.access(Access("store", "", value=old), *memory)
            else:
                failed.append(Assign(expected, old))
        self.out.append(If(Binary("==", succeeded, 0), tuple(failed)))
        return succeeded


def _constant(node: Node, table: Mapping[str, str]) -> str:
    if node.data != "name" or node.children[0] not in table:
        raise LitmusError.at(node, f"expected one of {', '.join(table)}")
    return table[node.children[0]]


def _spaces(node: Node) -> int:
    match node.data, node.children:
        case "binary", [left, "|", right]:
            return _spaces(left) | _spaces(right)
        case "name", [name] if name in _FLAGS:
            return _FLAGS[name]
        case "number", ["0"]:
            return 0
    raise LitmusError.at(node, f"expected {' or '.join(_FLAGS)}")
