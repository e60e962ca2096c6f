"""Calls a probe, in the framework's own environment. It needs only the standard library of Python 3.9.

Orders come from the harness as lines of JSON on a socket, and reports go back the same way:

    load   import the probe
    import run one function's own imports
    warm   import more, leave the import's threads behind, and from now on fork for each call
    call   set the lever, call the probe's functions, and end as a program does
"""

from __future__ import annotations

import ast
import atexit
import gc
import importlib
import json
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, cast

Order = dict[str, Any]

SETTLE_SECONDS, MAX_SETTLES, IDLE_SECONDS = 1.0, 10, 0.002
PR_SET_CHILD_SUBREAPER = 36
ALL_VARIABLES = "="

channel = int(sys.argv.pop())
os.set_inheritable(channel, False)
orders = map(json.loads, os.fdopen(channel, "rb"))
tree = ast.parse(Path("probe.py").read_bytes(), "probe.py")
uses: Counter[str] = Counter()


def report(**fields: Any) -> None:
    data = memoryview(json.dumps(fields).encode() + b"\n")
    while data:
        data = data[os.write(channel, data) :]


def describe(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it exited with status {error.code or 0} before the call returned"
    return f"{type(error).__name__}: {str(error).strip()}"[:4000].removesuffix(": ")


def import_for(function: str) -> None:
    """Run a function's own import statements, which are part of "the import" for a lever that comes after it."""
    for node in tree.body:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and node.name == function:
            imports: list[ast.stmt] = [line for line in node.body if isinstance(line, (ast.Import, ast.ImportFrom))]
            exec(compile(ast.Module(imports, []), "probe.py", "exec"), {})


def settle(known: set[threading.Thread]) -> None:
    """Wait until the threads that an import started end or fall idle, so that what they send is not left to chance."""
    threads = set(threading.enumerate()) - known
    for _ in range(MAX_SETTLES):
        deadline, worked = time.monotonic() + SETTLE_SECONDS, time.process_time()
        for thread in threads:
            with suppress(RuntimeError, AssertionError):
                thread.join(max(0, deadline - time.monotonic()))
        if time.process_time() - worked < IDLE_SECONDS:
            return


def environment() -> dict[str, str]:
    """Without counting as a use of any variable."""
    before = uses.copy()
    variables = dict(os.environ)
    uses.clear()
    uses.update(before)
    return variables


def note_variables() -> Callable[[], None]:
    """Until the returned function is called, note each variable that is used, and any walk over them all."""
    kind: Any = type(os.environ)
    originals = {name: getattr(kind, name) for name in ("__getitem__", "__setitem__", "__delitem__", "__iter__")}

    def noting(original: Callable[..., Any]) -> Callable[..., Any]:
        def method(environ: object, *arguments: Any) -> Any:
            uses[os.fsdecode(arguments[0]) if arguments else ALL_VARIABLES] += 1
            return original(environ, *arguments)

        return method

    def install(methods: dict[str, Any]) -> None:
        for name, method in methods.items():
            setattr(kind, name, method)

    install({name: noting(original) for name, original in originals.items()})
    return lambda: install(originals)


def load(order: Order) -> ModuleType:
    if order["shared"]:
        adopt_orphans()
        gc.disable()
    try:
        probe = importlib.import_module("probe")
    except BaseException as error:
        report(import_error=describe(error))
        sys.exit(1)
    settle({threading.current_thread()})
    report(environment=environment())
    return probe


def adopt_orphans() -> None:
    import ctypes

    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def pydantic_models() -> dict[str, Any]:
    found = [getattr(sys.modules.get("pydantic.main"), "BaseModel", None)]
    for model in found:
        found += type.__subclasses__(model) if model else []
    return {f"{model.__module__}:{model.__qualname__}": model for model in found if model}


def warm(order: Order, stop_noting: Callable[[], None]) -> None:
    threads = set(threading.enumerate())
    for module in order["modules"]:
        with suppress(BaseException):
            importlib.import_module(module)
    models = pydantic_models()
    for name in order["models"]:
        with suppress(BaseException):
            models[name].model_rebuild()
    settle(threads)
    stop_noting()
    left = {"left_processes": has_children(), "left_threads": threading.active_count() > 1}
    gc.freeze()
    gc.enable()
    sys.stdout.flush()
    # A thread that stayed could send during any later call, and be taken for part of it.
    if os.fork():
        os._exit(0)
    adopt_orphans()
    report(environment=environment(), uses=uses, **left)


def call(probe: ModuleType, order: Order) -> None:
    gc.enable()
    for name in order["unset"]:
        os.environ.pop(name, None)
    os.environ.update(order["set"])
    modules, threads = set(sys.modules), set(threading.enumerate())
    outcomes: dict[str, Order] = {}
    for function in order["functions"]:
        try:
            import_for(function)
            getattr(probe, function)
        except BaseException as error:
            outcomes[function] = {"import_error": describe(error)}
    settle(threads)
    os.environ.update(order["late"])
    for function in order["functions"]:
        outcomes[function] = outcomes.get(function) or attempt(probe, function, order)
    if not order["survey"]:
        return report(outcomes=outcomes)
    built = [name for name, model in pydantic_models().items() if getattr(model, "__pydantic_complete__", False)]
    report(outcomes=outcomes, modules=[name for name in list(sys.modules) if name not in modules], models=built)


def attempt(probe: ModuleType, function: str, order: Order) -> Order:
    os.environ.update(order["each"].get(function, {}))
    try:
        exec(order["code"], {})
        result = getattr(probe, function)(order["prompt"], order["base_url"])
        if isinstance(result, Coroutine):
            import asyncio

            result = asyncio.run(cast("Coroutine[Any, Any, Any]", result))
    except BaseException as error:
        return {"error": describe(error)}
    finally:
        for name in order["each"].get(function, {}):
            os.environ.pop(name, None)
    if not order["keep_result"]:
        return {}
    from baseprobe_fields import public_fields  # pyright: ignore[reportMissingImports, reportUnknownVariableType]

    return {"result": public_fields(result)}


def call_in_child(probe: ModuleType, order: Order) -> None:
    child = os.fork()
    if not child:
        try:
            call(probe, order)
            # All that an exit does which can send, without taking the interpreter apart.
            cast("Any", threading)._shutdown()
            atexit._run_exitfuncs()  # pyright: ignore[reportPrivateUsage]
            sys.stdout.flush()
        finally:
            os._exit(0)
    status = 0
    with suppress(ChildProcessError):
        while True:
            ended, how = os.wait()
            if ended == child:
                status = os.waitstatus_to_exitcode(how)
    report(status=status if status >= 0 else 128 - status)


def main() -> None:
    order = next(orders)
    stop_noting = note_variables() if order["shared"] else lambda: None
    probe = load(order)
    while (order := next(orders))["order"] == "import":
        threads = set(threading.enumerate())
        with suppress(BaseException):  # The call will meet it again, and report it.
            import_for(order["function"])
        settle(threads)
        report()
    if order["order"] == "call":
        return call(probe, order)
    warm(order, stop_noting)
    for order in orders:
        call_in_child(probe, order)
    os._exit(0)


if __name__ == "__main__":
    main()
