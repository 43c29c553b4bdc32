"""Prints a capture's events as lines of JSON.

It follows docs/capture-format.md and shares nothing with rocprof, to show that the page is enough.
"""

import json
import struct
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]

SYNC = bytes.fromhex("89 52 50 52 4F 46 0D 0A")
MAX_DEPTH = 2048
ENDINGS = ["Finished", "Saved", "Rotated", "CutShort"]
OUTCOMES = ["Finished", "Abandoned", "Open"]
OPERATORS = ["Add", "Subtract", "Multiply", "Divide"]
SITE_KINDS = ["Plain", "Kernel", "Step", "Operator", "Backward", "Module", "Mpi"]
MESSAGE_KINDS = ["Send", "Receive", "Probe", "Collective", "Put", "Get", "Read", "Write"]
KNOWN_LOSSES = 14


class Malformed(Exception):
    """The bytes break a rule of the format."""


def require(condition: object) -> None:
    if not condition:
        raise Malformed


def later(time: int, nanos: int) -> int:
    return min(time + nanos, 2**64 - 1)


class Values:
    """Takes values from the front of some bytes."""

    def __init__(self, data: bytes) -> None:
        self.rest = memoryview(data)

    def take(self, length: int) -> bytes:
        require(length <= len(self.rest))
        taken, self.rest = self.rest[:length], self.rest[length:]
        return bytes(taken)

    def number(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value % 2**64
        raise Malformed

    def u32(self) -> int:
        value = self.number()
        require(value < 2**32)
        return value

    def signed(self) -> int:
        value = self.number()
        return (value >> 1) ^ -(value & 1)

    def flag(self) -> bool:
        return self.number() != 0

    def double(self) -> float:
        return float(struct.unpack("<d", self.take(8))[0])

    def quantity(self) -> float:
        value = self.number()
        return self.double() if value & 1 else float(value >> 1)

    def blob(self) -> bytes:
        return self.take(self.number())

    def text(self) -> str:
        try:
            return self.blob().decode()
        except UnicodeDecodeError:
            raise Malformed from None

    def optional(self, item: Callable[[], T]) -> T | None:
        return item() if self.flag() else None

    def each(self, item: Callable[[], T]) -> list[T]:
        return [item() for _ in range(self.number())]

    def region_id(self) -> tuple[int, int]:
        return self.u32(), self.number()


@dataclass
class Frame:
    role: str
    site: Json | None = None
    id: tuple[int, int] | None = None
    start: int = 0
    arguments: list[Any] = field(default_factory=list)
    messages: list[Json] = field(default_factory=list)


@dataclass
class Track:
    """A thread's frames, outermost first, and its counters."""

    thread: Json
    frames: list[Frame] = field(default_factory=list)
    clock: int = 0
    serial: int = 0

    def region(self, depth: int) -> Json | None:
        """The region that the outermost `depth` frames put the thread in."""
        path: list[Json] = []
        for frame in self.frames[:depth]:
            path = [*path, frame.site] if frame.site else []
        return {"id": self.frames[depth - 1].id, "path": path} if path else None


def emit(event: str, **fields: Any) -> None:
    print(json.dumps({"event": event, **fields}))


class Profile:
    """One profile, with the definitions and registers of its current segment."""

    def __init__(self, process: Json | None, membership: Json | None = None) -> None:
        emit("Process", **(process or {}) | (membership or {}))
        self.process = process
        self.rank = (membership or process or {}).get("rank")
        self.segment = 0
        self.last_moment = 0
        self.ending = "CutShort"
        self.starts_late = self.is_filtered = self.has_remarks = self.in_gap = False
        self.losses: dict[int, int] = {}
        self.notices: list[str] = []
        self.agents: list[Json] = []
        self.streams: dict[int, Json] = {}
        self.tracks: dict[int, Track] = {}
        self.tasks: dict[tuple[int, int], Json] = {}
        self.doubtful_tasks: set[tuple[int, int]] = set()
        self.waiting: dict[int, Json] = {}
        self.seen_before_gap: set[int] = set()
        self.resumed = -1
        self.last_switch: Json | None = None
        self.overhead: Json = {}
        self.forget_segment()

    def forget_segment(self) -> None:
        self.definitions: dict[str, list[Any]] = defaultdict(list)
        self.registers: dict[str, int] = defaultdict(int)
        self.chosen: Track | None = None
        self.next_arguments: list[Any] = []
        self.stacks_stated: set[int] = set()

    def start_segment(self, number: int, time: int) -> None:
        skips = number != self.segment + 1
        if self.segment == 0:
            self.starts_late = skips
        elif skips and not self.in_gap:
            self.has_remarks = True
        if skips or self.in_gap:
            self.doubtful_tasks = set(self.tasks)
            self.seen_before_gap.update(self.waiting)
            self.waiting.clear()
            self.resumed = time
        self.segment, self.in_gap, self.ending = number, False, "CutShort"
        self.saw(time)
        self.forget_segment()

    def conclude(self, damage: list[tuple[int, int]]) -> None:
        for _, track in sorted(self.tracks.items()):
            if self.in_gap:
                self.abandon(track, 0)
            while track.frames:
                self.close(track, len(track.frames) - 1, "Open", self.last_moment)
        for key, task in sorted(self.tasks.items()):
            if self.in_gap or key in self.doubtful_tasks:
                emit("End", **task | {"outcome": "Abandoned"})
            else:
                emit("End", **task | {"end": self.last_moment})
        if not self.in_gap:
            for launch in sorted(self.waiting.values(), key=lambda it: (it["time"], it["id"])):
                emit("Unfinished", **launch)
        emit(
            "Conclusion",
            end=self.last_moment,
            ending=self.ending,
            starts_late=self.starts_late,
            is_filtered=self.is_filtered,
            losses=sorted(loss for loss in self.losses.items() if loss[1]),
            notices=self.notices,
            has_remarks=self.has_remarks,
            damage=damage,
            **self.overhead,
        )

    def read(self, records: Values) -> None:
        while records.rest:
            head = records.number()
            if head & 1 == 0:
                self.end_frame(0, "Finished", head >> 1)
            elif head & 3 == 1:
                self.begin(self.look_up("Site", head >> 2), records.number())
            else:
                fields = Values(records.blob())
                reader = READERS.get(head >> 2)
                if reader:
                    reader(self, fields)
                self.has_remarks |= not reader or len(fields.rest) > 0

    # Values that depend on the segment.

    def saw(self, time: int) -> int:
        self.last_moment = max(self.last_moment, time)
        return time

    def code(self, code: int, names: list[str], otherwise: str) -> str:
        self.has_remarks |= code >= len(names)
        return names[code] if code < len(names) else otherwise

    def look_up(self, kind: str, number: int) -> Any:
        require(1 <= number <= len(self.definitions[kind]))
        return self.definitions[kind][number - 1]

    def ref(self, kind: str, v: Values) -> Any:
        return self.look_up(kind, v.number())

    def maybe(self, kind: str, v: Values) -> Any:
        number = v.number()
        return self.look_up(kind, number) if number else None

    def delta(self, register: str, v: Values) -> int:
        self.registers[register] = (self.registers[register] + v.signed()) % 2**64
        return self.registers[register]

    def span(self, start: int, v: Values) -> Json:
        return {"start": start, "end": self.saw(later(start, v.number()))}

    def region(self, v: Values) -> Json | None:
        path = self.maybe("Path", v)
        return {"id": (v.u32(), self.delta("serial", v)), "path": path} if path else None

    def arguments(self, v: Values) -> list[Any]:
        types: list[Callable[[], Any]] = [v.flag, v.signed, v.number, v.double, v.text]
        found = []
        for _ in range(v.number()):
            name, code = divmod(v.number(), 8)
            text = self.look_up("Text", name)
            if kind := self.code(code, ["Bool", "Signed", "Unsigned", "Float", "Text"], ""):
                found.append([text, kind, types[code]()])
            else:
                v.blob()
        return found

    def readings(self, v: Values) -> list[Json]:
        return v.each(
            lambda: {
                "counter": self.ref("Counter", v),
                "value": v.quantity(),
                "instances": v.each(v.quantity),
                "inputs": v.each(v.quantity),
            }
        )

    # The state of the profile.

    def stack(self, v: Values) -> None:
        track = self.tracks[self.ref("Thread", v)["number"]]
        self.stacks_stated.add(track.thread["number"])
        depth = v.number()
        for index in range(depth):
            role = self.code(v.number(), ["Region", "Visit", "Barrier"], "")
            require(role)
            frame = Frame(role, self.maybe("Site", v), v.region_id(), v.number(), self.arguments(v))
            frame = Frame(role) if role == "Barrier" else frame
            known = [(it.id, it.start) for it in track.frames[index : index + 1]]
            if known != [(frame.id, frame.start)]:
                self.abandon(track, index)
                self.push(track, frame)
        self.abandon(track, depth)

    def restated(self, _: Values) -> None:
        for number, track in sorted(self.tracks.items()):
            if number not in self.stacks_stated:
                self.abandon(track, 0)

    def lost(self, v: Values) -> None:
        for code, count in v.each(lambda: (v.number(), v.number())):
            if code < KNOWN_LOSSES:
                self.losses[code] = count
            else:
                self.has_remarks = True

    def notice(self, v: Values) -> None:
        if (text := v.text()) not in self.notices:
            self.notices.append(text)

    def filtered(self, _: Values) -> None:
        self.is_filtered = True

    def tracing(self, v: Values) -> None:
        switch = {"time": v.number(), "is_on": v.flag()}
        if switch != self.last_switch:
            self.last_switch = switch
            emit("Tracing", **switch)

    def set_overhead(self, v: Values) -> None:
        self.overhead = {"overhead": [v.double(), v.number(), v.number(), v.flag()]}

    # Definitions.

    def site(self, v: Values) -> Json:
        return {
            "name": v.text(),
            "kind": self.code(v.number(), SITE_KINDS, "Plain"),
            "file": self.ref("Text", v),
            "line": v.u32(),
        }

    def path(self, v: Values) -> list[Json]:
        path = [*(self.maybe("Path", v) or []), self.ref("Site", v)]
        require(len(path) <= MAX_DEPTH)
        return path

    def shape(self, v: Values) -> Json:
        return {
            "kernel": self.ref("Kernel", v),
            "agent": self.ref("Agent", v)["node"],
            "stream": self.maybe("Stream", v),
            "queue": v.optional(v.number),
            "grid": [v.number() for _ in "xyz"],
            "workgroup": [v.u32() for _ in "xyz"],
            "shared_bytes": v.u32(),
            "scratch_bytes": v.u32(),
        }

    def thread(self, v: Values) -> Json:
        number, tid, name = v.u32(), v.u32(), v.text()
        new = Track({"number": number, "tid": tid, "name": name})
        known = self.tracks.setdefault(number, new).thread
        known["name"] = name or known["name"]
        return known

    def stream(self, v: Values) -> Json:
        number, name = v.number(), v.text()
        known = self.streams.setdefault(number, {"id": number, "name": name})
        known["name"] = name or known["name"]
        return known

    def kernel(self, v: Values) -> Json:
        return {
            "id": v.number(),
            "symbol": self.ref("Text", v),
            "given_name": self.maybe("Text", v),
            "code_object": self.maybe("CodeObject", v),
            "registers": [v.u32() for _ in range(3)],
            "shared_bytes": v.u32(),
            "scratch_bytes": v.u32(),
            "properties": self.arguments(v),
        }

    def agent(self, v: Values) -> Json:
        agent = {
            "kind": self.code(v.number(), ["Other", "Cpu", "Gpu"], "Other"),
            "node": v.u32(),
            "logical_node": v.u32(),
            "index": v.u32(),
            "runtime_index": v.optional(v.u32),
            "name": v.text(),
            "architecture": v.text(),
            "properties": self.arguments(v),
        }
        if agent not in self.agents:
            self.agents.append(agent)
            emit("Agent", **agent)
        return agent

    def node(self, v: Values) -> int | None:
        agent = self.maybe("Agent", v)
        return agent["node"] if agent else None

    def code_object(self, v: Values) -> Json:
        number, uri, agent = v.number(), v.text(), self.node(v)
        return {"id": number, "uri": uri, "agent": agent, "properties": self.arguments(v)}

    def counter(self, v: Values) -> Json:
        name, dimensions = v.text(), v.each(lambda: (v.text(), v.number()))
        aggregation: Any = self.code(v.number(), ["Unknown", "Sum", "Formula"], "Unknown")
        steps, depth, is_sound = [], 0, True
        for code, operand in v.each(lambda: (v.number(), v.number())):
            step = self.code(code, ["Number", "Input", "Apply"], "")
            value = self.code(operand, OPERATORS, "") if step == "Apply" else operand
            depth += -1 if step == "Apply" else 1
            is_sound &= step != "" and value != "" and 1 <= depth <= 32
            steps.append(f"{step}({value})")
        if aggregation == "Formula":
            aggregation = steps if is_sound and depth == 1 else "Unknown"
        return {"name": name, "dimensions": dimensions, "aggregation": aggregation}

    # What threads do.

    def track(self) -> Track:
        if self.chosen is None:
            raise Malformed
        return self.chosen

    def step(self, nanos: int) -> int:
        track = self.track()
        track.clock = self.saw(later(track.clock, nanos))
        return track.clock

    def tell(self, track: Track, index: int, outcome: str | None, time: int) -> None:
        """Emits the opening of a frame, or with an outcome its end."""
        frame, region = track.frames[index], track.region(index + 1)
        end = max(time, frame.start)
        run = {"thread": track.thread, "start": frame.start, "end": end}
        run["outcome"] = outcome or "Open"
        if frame.role == "Visit":
            emit("Leave" if outcome else "Enter", region=region, **run)
        elif region:
            parent = (track.region(index) or {}).get("id")
            own: Json = {"parent": parent, "busy": None, "arguments": frame.arguments}
            own |= {"messages": frame.messages} if frame.messages else {}
            emit("End" if outcome else "Begin", **region, **run, **own)

    def push(self, track: Track, frame: Frame) -> None:
        require(len(track.frames) < MAX_DEPTH)
        track.frames.append(frame)
        self.tell(track, len(track.frames) - 1, None, frame.start)

    def close(self, track: Track, index: int, outcome: str, time: int) -> None:
        self.tell(track, index, outcome, time)
        del track.frames[index]

    def abandon(self, track: Track, kept: int) -> None:
        while len(track.frames) > kept:
            self.close(track, len(track.frames) - 1, "Abandoned", track.clock)

    def take_arguments(self) -> list[Any]:
        arguments, self.next_arguments = self.next_arguments, []
        return arguments

    def begin(self, site: Json, step: int) -> None:
        track = self.track()
        track.serial = (track.serial + 1) % 2**64
        region_id = (track.thread["number"], track.serial)
        self.push(track, Frame("Region", site, region_id, self.step(step), self.take_arguments()))

    def end_frame(self, inside: int, outcome: str, step: int) -> None:
        track, time = self.track(), self.step(step)
        require(inside < len(track.frames))
        self.close(track, len(track.frames) - 1 - inside, outcome, time)

    def switch(self, v: Values) -> None:
        self.chosen = self.tracks[self.ref("Thread", v)["number"]]
        self.chosen.clock, self.chosen.serial = self.saw(v.number()), v.number()

    def serial(self, v: Values) -> None:
        self.track().serial = v.number()

    def set_arguments(self, v: Values) -> None:
        self.next_arguments = self.arguments(v)

    def enter(self, v: Values) -> None:
        site, start = self.ref("Site", v), self.step(v.number())
        self.push(self.track(), Frame("Visit", site, v.region_id(), start))

    def outcome(self, v: Values) -> str:
        return self.code(v.number(), OUTCOMES, "Abandoned")

    def moment(self, v: Values) -> Json:
        site, time = self.ref("Site", v), self.step(v.number())
        return {"site": site, "time": time, "thread": self.track().thread}

    def mark(self, v: Values) -> None:
        region = self.track().region(len(self.track().frames))
        emit("Mark", **self.moment(v), region=region, arguments=self.take_arguments())

    def message(self, v: Values) -> None:
        kind, stage = divmod(v.number(), 4)
        message = {
            "kind": self.code(kind, MESSAGE_KINDS, ""),
            "stage": self.code(stage, ["Whole", "Start", "Finish"], ""),
            "communicator": self.delta("communicator", v),
            **{key: number - 1 if (number := v.number()) else None for key in ["peer", "tag"]},
            **{key: v.number() for key in ["ranks", "sequence", "bytes"]},
        }
        frames = self.track().frames
        if message["kind"] and message["stage"] and frames:
            frames[-1].messages.append(message)

    def begin_task(self, v: Values) -> None:
        thread = self.ref("Thread", v)
        key = (thread["number"], v.number())
        path, start = self.ref("Path", v), self.saw(v.number())
        task = {"id": key, "thread": thread, "path": path, "start": start, "end": start}
        task |= {"parent": v.optional(v.region_id), "arguments": self.arguments(v)}
        self.doubtful_tasks.discard(key)
        if key not in self.tasks:
            self.tasks[key] = task | {"outcome": "Open", "busy": 0}
            emit("Begin", **self.tasks[key])

    def end_task(self, v: Values) -> None:
        key = v.region_id()
        require(key in self.tasks)
        ended = self.span(self.tasks[key]["start"], v)
        ended |= {"busy": v.number(), "outcome": self.outcome(v)}
        emit("End", **self.tasks.pop(key) | ended)

    # What the GPU and its runtime do.

    def launch(self, v: Values) -> Json:
        kind, is_restated = divmod(v.number(), 2)
        launch: Json = {
            "kind": self.code(kind, ["Kernel", "Graph", "Transfer"], "Graph"),
            "id": self.delta("launch_id", v),
            "thread": self.ref("Thread", v),
            "time": self.saw(self.delta("launch_time", v)),
            "region": self.region(v),
            "stream": self.maybe("Stream", v),
            "kernel": self.maybe("Kernel", v),
        }
        number = launch["id"]
        if not is_restated:
            self.waiting[number] = launch
            emit("Launch", **launch)
        elif number not in self.waiting and launch["time"] <= self.resumed:
            self.waiting[number] = launch
            if number not in self.seen_before_gap:
                self.seen_before_gap.add(number)
                emit("Launch", **launch)
        return launch

    def cause(self, v: Values) -> Json | None:
        if not (position := self.delta("launch", v)):
            return None
        launch: Json = self.look_up("Launch", position)
        self.waiting.pop(launch["id"], None)
        return launch

    def dispatch(self, v: Values) -> None:
        work = self.ref("Shape", v) | {"launch": self.cause(v), "graph": None, "counters": []}
        work |= {"id": self.delta("dispatch_id", v), "correlation": self.delta("correlation", v)}
        work |= self.span(self.delta("work_start", v), v)
        parts = v.number()
        self.has_remarks |= parts > 7
        if parts & 1:
            work["graph"] = [v.number(), v.number(), self.maybe("Path", v)]
            if parts & 4:
                work["is_whole_graph"] = True
        if parts & 2:
            work["counters"] = self.readings(v)
        emit("Dispatch", **work)

    def transfer(self, v: Values) -> None:
        emit(
            "Transfer",
            operation=self.ref("Operation", v),
            destination=self.ref("Agent", v)["node"],
            **self.span(self.delta("work_start", v), v),
            launch=self.cause(v),
            correlation=self.delta("correlation", v),
            source=self.node(v),
            stream=self.maybe("Stream", v),
            bytes=v.number(),
            addresses=[v.number(), v.number()],
        )

    def call(self, v: Values) -> Json:
        return {
            "operation": self.ref("Operation", v),
            "thread": self.ref("Thread", v),
            **self.span(self.delta("call_start", v), v),
            "correlation": self.delta("correlation", v),
            "region": self.region(v),
            "arguments": self.arguments(v),
        }

    def allocation(self, v: Values) -> None:
        call, agent, queue = self.call(v), self.node(v), v.optional(v.number)
        emit(
            "Allocation", call=call, agent=agent, queue=queue, address=v.number(), bytes=v.number()
        )

    def code_object_change(self, v: Values) -> None:
        code_object = self.ref("CodeObject", v)
        emit("CodeObject", code_object=code_object, time=v.number(), unloaded=v.flag())

    def device_counters(self, v: Values) -> None:
        agent, span = self.ref("Agent", v)["node"], self.span(v.number(), v)
        emit("DeviceCounters", agent=agent, **span, readings=self.readings(v))

    def sample(self, v: Values) -> None:
        emit(
            "Sample",
            time=self.delta("sample_time", v),
            **{key: v.number() for key in ["dispatch", "correlation", "count", "code_object"]},
            offset=v.optional(v.number),
            **{key: self.maybe("Text", v) for key in ["function", "text", "source", "stall"]},
        )

    def piece(self, v: Values) -> None:
        piece = {"length": v.number(), "offset": v.number(), "bytes": list(v.blob())}
        whole = self.code(v.number(), ["Code", "ThreadTrace"], "")
        if whole == "Code":
            emit("Piece", **piece, code=v.number())
        elif whole == "ThreadTrace":
            emit("Piece", **piece, trace=[v.number(), v.number(), v.u32(), v.u32(), v.each(v.text)])


RecordReader = Callable[[Profile, Values], object]


def defines(kind: str, read: RecordReader) -> RecordReader:
    return lambda profile, v: profile.definitions[kind].append(read(profile, v))


READERS: dict[int, RecordReader] = {
    0: Profile.switch,
    1: Profile.serial,
    2: Profile.set_arguments,
    3: Profile.enter,
    4: lambda p, _: p.push(p.track(), Frame("Barrier")),
    5: lambda p, v: p.end_frame(v.number(), p.outcome(v), v.number()),
    6: Profile.mark,
    7: lambda p, v: emit("Plot", **p.moment(v), value=v.double()),
    8: Profile.begin_task,
    9: Profile.end_task,
    10: defines("Launch", Profile.launch),
    11: lambda p, v: p.waiting.pop(p.delta("launch_id", v), None),
    12: Profile.dispatch,
    13: Profile.transfer,
    14: lambda p, v: emit("Call", **p.call(v)),
    15: Profile.allocation,
    16: Profile.code_object_change,
    17: Profile.device_counters,
    18: Profile.sample,
    19: Profile.piece,
    20: lambda p, v: emit("Pause", **p.span(v.number(), v)),
    21: Profile.tracing,
    22: Profile.message,
    32: defines("Text", lambda _, v: v.text()),
    33: defines("Site", Profile.site),
    34: defines("Path", Profile.path),
    35: defines("Shape", Profile.shape),
    36: defines("Thread", Profile.thread),
    37: defines("Stream", Profile.stream),
    38: defines("Kernel", Profile.kernel),
    39: defines("Agent", Profile.agent),
    40: defines("CodeObject", Profile.code_object),
    41: defines("Operation", lambda p, v: [p.ref("Text", v), v.text()]),
    42: defines("Counter", Profile.counter),
    64: lambda *_: require(False),
    65: Profile.stack,
    66: Profile.restated,
    67: Profile.lost,
    68: Profile.notice,
    69: lambda p, v: p.saw(v.number()),
    70: Profile.filtered,
    71: Profile.set_overhead,
}


@dataclass
class Block:
    offset: int
    kind: int | None
    """None for a byte that begins no sound block."""
    payload: bytes = b""
    is_cut: bool = False


def blocks(data: bytes) -> Iterator[Block]:
    offset = 0
    while offset + 24 <= len(data):
        sync, version, kind, length, checksum, own = struct.unpack_from("<8sBBxxIII", data, offset)
        is_sound = sync == SYNC and own == zlib.crc32(data[offset : offset + 20])
        if is_sound and version > 1:
            sys.exit(f"the capture is in format {version}, and this reads format 1")
        payload = data[offset + 24 : offset + 24 + length] if is_sound else b""
        is_cut = len(payload) < length
        if is_sound and length <= 256 << 20 and (is_cut or zlib.crc32(payload) == checksum):
            yield Block(offset, kind, payload, is_cut)
            offset += 24 + length
        else:
            yield Block(offset, None)
            offset += 1


def segment_header(records: Values) -> tuple[int, int, Json, Json, bool]:
    """Its number, time, process and place in an MPI job, and whether it has more fields."""
    require(records.number() == 64 << 2 | 3)
    v = Values(records.blob())
    number, time, _writer = v.number(), v.number(), v.text()
    process = {
        "start": v.number(),
        "start_unix_nanos": v.number(),
        "pid": v.u32(),
        "parent_pid": v.u32(),
        "rank": v.optional(v.u32),
        "host": v.text(),
        "gpu_backend": v.text(),
        "command": v.each(v.text),
        "variables": v.each(lambda: (v.text(), v.text())),
    }
    membership = {"rank": v.u32(), "job_size": v.u32()} if v.rest and v.flag() else {}
    return number, time, process, membership, len(v.rest) > 0


class File:
    """Sorts blocks into profiles, and keeps account of damage."""

    def __init__(self) -> None:
        self.profile: Profile | None = None
        self.damage: list[tuple[int, int]] = []
        self.members: list[tuple[Json, Json]] = []
        self.damaged_from: int | None = None
        self.has_unknown_block = self.has_segment = False

    def membership_of(self, process: Json) -> Json:
        return next((place for found, place in self.members if found == process), {})

    def read(self, data: bytes) -> None:
        for block in takewhile(lambda it: it.kind is not None, blocks(data)):
            with suppress(Malformed):
                require(block.kind == 1 and not self.members)
                _, _, process, membership, _ = segment_header(Values(block.payload))
                self.members += [(process, membership)] if membership else []
        for block in blocks(data):
            try:
                self.block(block)
            except Malformed:
                if not block.is_cut and self.damaged_from is None:
                    self.damaged_from = block.offset
        self.end_damage(len(data))
        self.conclude()

    def block(self, block: Block) -> None:
        require(block.kind is not None)
        if block.kind == 1:
            self.segment(block)
        elif block.kind == 2:
            if self.profile is None or self.damaged_from is not None:
                raise Malformed
            self.profile.read(Values(block.payload))
        elif block.kind == 3:
            ending, time = struct.unpack("<BQ", Values(block.payload).take(9))
            self.end_damage(block.offset)
            if not self.has_news():
                return
            self.profile = self.profile or Profile(None)
            self.profile.ending = self.profile.code(ending, ENDINGS, "Finished")
            self.profile.saw(time)
            if self.profile.ending != "Rotated":
                self.conclude()
        else:
            self.has_unknown_block = True

    def segment(self, block: Block) -> None:
        self.has_segment = True
        records = Values(block.payload)
        number, time, process, membership, has_more = segment_header(records)
        if self.profile and (self.profile.process != process or number <= self.profile.segment):
            self.conclude()
        self.end_damage(block.offset)
        self.profile = self.profile or Profile(process, membership or self.membership_of(process))
        is_too_late = membership.get("rank", self.profile.rank) != self.profile.rank
        self.profile.has_remarks |= has_more or is_too_late
        self.profile.start_segment(number, time)
        self.profile.read(records)

    def end_damage(self, offset: int) -> None:
        if self.damaged_from is not None:
            self.damage.append((self.damaged_from, offset - self.damaged_from))
            self.damaged_from = None
            if self.profile:
                self.profile.in_gap = True

    def has_news(self) -> bool:
        return bool(self.profile or self.damage or self.has_unknown_block or self.has_segment)

    def conclude(self) -> None:
        if self.has_news():
            profile = self.profile or Profile(None)
            profile.has_remarks |= self.has_unknown_block
            profile.conclude(self.damage)
        self.profile, self.damage = None, []
        self.has_unknown_block = self.has_segment = False


if __name__ == "__main__":
    File().read(Path(sys.argv[1]).read_bytes())
