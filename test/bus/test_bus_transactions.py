"""The bus against scripted bytes, which owe nothing to the virtual rig."""

import functools
import itertools
import random

import pytest
import scservo_sdk

from so_bench.bus import registers as reg
from so_bench.bus import requests
from so_bench.bus.bus import Bus, Reply
from so_bench.bus.parser import ReplyParser

MS = 1_000_000
IDS = (1, 2, 3, 4, 5, 6)


def frame(servo_id, data=b"", error=0):
    body = bytes((servo_id, len(data) + 2, error)) + data
    return b"\xff\xff" + body + bytes((~sum(body) & 0xFF,))


def replies(request, table, error=0):
    """What sound servos, all holding `table`, answer to a request."""
    servo_id, instruction, parameters = request[2], request[4], request[5:-1]
    if instruction in (0x02, 0x82):
        data = table[parameters[0] : parameters[0] + parameters[1]]
        return [frame(each, data, error) for each in parameters[2:] or [servo_id]]
    return [] if servo_id == 254 else [frame(servo_id, error=error)]


class ScriptedPort:
    """`script(request)` gives bytes, or a list of (delay in ms, bytes). They arrive in order."""

    source, baud = "virtual", 1_000_000

    def __init__(self, script):
        self.script, self.sent, self.coming, self.time_ns = script, [], [], 0

    def now_ns(self):
        return self.time_ns

    def write(self, data):
        self.sent.append(data)
        answer = self.script(data)
        for delay_ms, part in [(2, answer)] if isinstance(answer, bytes) else answer:
            if part:
                self.coming.append((self.time_ns + round(delay_ms * MS), part))

    def read(self, timeout_ns):
        deadline_ns = self.time_ns + max(timeout_ns, 0)
        if not self.coming or self.coming[0][0] > deadline_ns:
            self.time_ns = deadline_ns
            return b""
        self.time_ns = max(self.time_ns, self.coming[0][0])
        arrived = b""
        while self.coming and self.coming[0][0] <= self.time_ns:
            arrived += self.coming.pop(0)[1]
        return arrived


def scripted(script):
    port = ScriptedPort(script)
    return Bus.over(port), port


# Each address holds its number, but for one that would make a telemetry reply end in FF.
TABLE = bytes(range(reg.TABLE_SIZE)).replace(bytes([reg.LOCK.address]), b"\1")


def sound(request):
    return b"".join(replies(request, TABLE))


def duration_ms(port, action):
    start_ns = port.time_ns
    action()
    return (port.time_ns - start_ns) / MS


def test_requests_match_the_protocol_manual():
    goal = bytes.fromhex("00 08 00 00 E8 03")
    assert requests.write(1, 42, goal) == bytes.fromhex("FF FF 01 09 03 2A 00 08 00 00 E8 03 D5")
    assert requests.sync_write(42, dict.fromkeys((1, 2, 3, 4), goal)) == bytes.fromhex(
        "FF FF FE 20 83 2A 06 01 00 08 00 00 E8 03 02 00 08 00 00 E8 03"
        "03 00 08 00 00 E8 03 04 00 08 00 00 E8 03 58"
    )


@pytest.mark.parametrize(
    ("call", "request_hex", "reply_hex", "result"),
    [
        (lambda bus: bus.ping(1), "FF FF 01 02 01 FB", "FF FF 01 02 00 FC", 0),
        (
            lambda bus: bus.read(1, 56, 2),
            "FF FF 01 04 02 38 02 BE",
            "FF FF 01 04 00 18 05 DD",
            Reply(0, (1304).to_bytes(2, "little")),
        ),
        (
            lambda bus: bus.sync_read([1, 2], 56, 8),
            "FF FF FE 06 82 38 08 01 02 36",
            "FF FF 01 0A 00 00 08 00 00 00 00 79 1E 55 FF FF 02 0A 00 FF 07 00 00 00 00 77 23 53",
            {
                1: Reply(0, bytes.fromhex("00 08 00 00 00 00 79 1E")),
                2: Reply(0, bytes.fromhex("FF 07 00 00 00 00 77 23")),
            },
        ),
        (lambda bus: bus.read_telemetry(IDS), "FF FF FE 0A 82 38 0F 01 02 03 04 05 06 19", "", {}),
    ],
)
def test_transactions_match_the_protocol_manual(call, request_hex, reply_hex, result):
    bus, port = scripted(lambda _: bytes.fromhex(reply_hex))
    assert call(bus) == result
    assert port.sent == [bytes.fromhex(request_hex)]


def test_error_bytes_come_with_their_data():
    bus, _ = scripted(lambda request: b"".join(replies(request, TABLE, error=0x21)))
    assert bus.sync_read([1, 2], 3, 2) == dict.fromkeys((1, 2), Reply(0x21, b"\x03\x04"))
    assert bus.write(1, reg.LOCK, 1) == reg.Status.VOLTAGE | reg.Status.OVERLOAD


@pytest.mark.parametrize("latency_ms", [2, 17])
@pytest.mark.parametrize("dead", [1, 3, 6])
def test_a_silent_servo_costs_neither_the_others_data_nor_their_time(dead, latency_ms):
    absent = set()
    bus, port = scripted(
        lambda request: [(latency_ms, f) for f in replies(request, TABLE) if f[2] not in absent]
    )
    assert set(bus.read_telemetry(IDS)) == set(IDS)
    absent.add(dead)
    assert duration_ms(port, lambda: bus.read_telemetry(IDS)) < 40
    for _ in range(700):
        start_ns = port.time_ns
        assert set(bus.read_telemetry(IDS)) == set(IDS) - {dead}
        assert port.time_ns - start_ns < (latency_ms + 3) * MS
        port.time_ns += 6 * MS
    assert (bus.stats.lost, bus.stats.corrupt) == (701, 0)
    absent.clear()
    assert set(bus.read_telemetry(IDS)) == set(IDS)


def test_a_servo_that_answered_last_time_is_waited_for():
    delays_ms = iter([2, 28, 2])
    bus, port = scripted(lambda request: [(next(delays_ms), sound(request))])
    assert [len(bus.read_telemetry(IDS)) for _ in range(3)] == [6, 6, 6]
    assert port.time_ns == 32 * MS


def test_the_second_packet_of_a_slow_adapter_is_waited_for():
    bus, _ = scripted(lambda request: [(18, sound(request)[:62]), (34, sound(request)[62:])])
    assert set(bus.read_telemetry(IDS)) == set(IDS)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("ids", [(1,), IDS])
def test_no_reply_is_ever_taken_for_that_of_another_request(ids, seed):
    """Every reply holds its request's number. Some come late, twice or never."""
    chance, numbers, sent_during_call = random.Random(seed), itertools.count(), []

    def script(request):
        number = next(numbers) % 128
        sent_during_call.append((request[4], number))
        parts = [(0.1, request)] if seed % 2 else []
        delay_ms = chance.choices([2, 20, 45, 130, 1500], [90, 4, 4, 2, 0.1])[0]
        for reply in replies(request, bytes([number]) * 87, error=number):
            copies = chance.choices([0, 1, 2], [5, 85, 10])[0]
            parts += [(delay_ms + copy * chance.choice([0, 1]), reply) for copy in range(copies)]
        return parts

    bus, port = scripted(script)
    believed = 0
    for _ in range(800):
        sent_during_call.clear()
        port.time_ns += chance.choice([0, 0, 8 * MS])
        action = chance.randrange(5)
        if action == 0:
            results = [bus.write(1, reg.LOCK, 1)]
            sent_during_call[:] = [each for each in sent_during_call if each[0] == 0x03]
        elif action == 1:
            results = [bus.ping(1)]
        elif action == 2:
            results = list(bus.read_register(ids, reg.P_GAIN).values())
        else:
            results = [each.temperature_c for each in bus.read_telemetry(ids).values()]
        results = [each for each in results if each is not None]
        assert set(results) <= {number for _, number in sent_during_call}
        believed += len(results)
    assert believed > 100
    assert bus.stats.stale > 0


def test_a_late_acknowledgement_is_not_taken_for_the_next_one():
    errors, delays_ms = itertools.count(4), iter([45, 2, 2])
    bus, _ = scripted(
        lambda request: [(next(delays_ms), *replies(request, TABLE, error=next(errors)))]
    )
    assert bus.write(1, reg.TORQUE_ENABLE, 0) is None
    assert bus.write(1, reg.TORQUE_ENABLE, 0) == 6
    assert bus.stats.stale == 1


@pytest.mark.parametrize(
    ("damage", "chunk"), [*itertools.product(["flip", "drop"], [1, 21, 200]), ("repeat", 200)]
)
def test_one_damaged_byte_never_gives_a_wrong_value(damage, chunk):
    # FF bytes, and a byte equal to the checksum, are what let a slipped frame pass.
    data = bytearray.fromhex("ff 07 32 80 ff 04 4a 1f 00 00 01 ff 07 10 00")
    data[7] = next(n for n in range(256) if frame(1, data[:7] + bytes([n]) + data[8:])[-1] == 0x32)
    stream = b"".join(frame(each, bytes(data)) for each in (1, 2, 3))
    for place in range(len(stream)):
        byte = stream[place : place + 1]
        flips = [bytes([byte[0] ^ 1 << bit]) for bit in range(8)]
        for replacement in {"flip": flips, "drop": [b""], "repeat": [byte * 2]}[damage]:
            damaged = stream[:place] + replacement + stream[place + 1 :]
            parts = [(2 + k / 1000, damaged[k : k + chunk]) for k in range(0, len(damaged), chunk)]
            bus, _ = scripted(lambda _, parts=parts: parts)
            result = bus.sync_read([1, 2, 3], 56, 15)
            assert set(result.values()) == {Reply(0, bytes(data))}, (place, replacement)
            assert len(result) >= 2, (place, replacement)


def test_a_checksum_of_ff_is_believed_when_the_framing_is_sound():
    bus, port = scripted(lambda _: frame(1, b"\xfc") + frame(2, b"\xfb"))
    assert frame(1, b"\xfc")[-1] == frame(2, b"\xfb")[-1] == 0xFF
    assert bus.sync_read([1, 2], 5, 1) == {1: Reply(0, b"\xfc"), 2: Reply(0, b"\xfb")}
    assert port.time_ns < 5 * MS


@pytest.mark.parametrize("stall_ms", [0, 0.4, 5])
@pytest.mark.parametrize("gap_ms", [0.1, 1, 1.9])
def test_a_checksum_of_ff_waits_for_the_byte_that_would_give_it_away(gap_ms, stall_ms, monkeypatch):
    # The first of two copies has lost an FF, and takes the second's header for its checksum.
    whole = frame(1, b"\xff\x07")
    slipped = whole[:5] + whole[6:] + whole
    bus, port = scripted(
        lambda _: [(0.3, slipped[: len(whole)]), (0.3 + gap_ms, slipped[len(whole) :])]
    )
    feed = ReplyParser.feed

    def stalling(parser, received):
        port.time_ns += round(stall_ms * MS)
        return feed(parser, received)

    monkeypatch.setattr(ReplyParser, "feed", stalling)
    assert bus.read(1, 56, 2) == Reply(0, b"\xff\x07")


@pytest.mark.parametrize("ending", [b"", b"\x00"])
def test_a_damaged_last_reply_is_counted_and_not_waited_out(ending):
    bus, port = scripted(lambda request: sound(request)[:-1] + ending)
    assert set(bus.read_telemetry(IDS)) == {1, 2, 3, 4, 5}
    assert (bus.stats.corrupt, bus.stats.lost) == (1, 0)
    assert port.time_ns < 5 * MS


def test_noise_before_a_reply_is_skipped():
    bus, _ = scripted(lambda request: b"\x00\xff\xff\x01\xf0\xff" + sound(request))
    assert bus.read(1, 3, 2) == Reply(0, b"\x03\x04")


@pytest.mark.parametrize("echoes", [False, True])
@pytest.mark.parametrize("error", [None, 0, 1])
def test_an_echoed_ping_is_told_from_a_voltage_fault(echoes, error):
    def script(request):
        answer = b"" if error is None else b"".join(replies(request, TABLE, error))
        return [(1, request if echoes else b""), (2, answer)]

    bus, _ = scripted(script)
    for _ in range(2):
        assert bus.ping(1) == error
        assert bus.write(1, reg.LOCK, 1) == error
        assert bus.read(1, 56, 2) == (None if error is None else Reply(error, b"\x38\x39"))


def test_a_reply_of_the_wrong_length_is_not_data():
    bus, _ = scripted(lambda _: frame(1))
    assert bus.read(1, 56, 2) is None


def test_a_babbling_line_does_not_hold_the_bus_for_ever():
    bus, port = scripted(lambda _: [(k, b"\x55" * 100) for k in range(500)])
    assert bus.read_telemetry(IDS) == {}
    assert port.time_ns < 70 * MS


def test_reads_at_the_end_of_the_table_and_of_every_id():
    bus, _ = scripted(sound)
    assert [bus.read(1, 86, 1).data for _ in range(3)] == [b"\x56"] * 3
    assert [bus.read_table(1) for _ in range(3)] == [TABLE] * 3
    assert len(bus.sync_read(range(254), 5, 1)) == 254
    assert bus.read_telemetry([]) == {}


def test_an_interrupted_transaction_leaves_the_bus_usable():
    def interrupt(_):
        raise KeyboardInterrupt

    bus, port = scripted(interrupt)
    with pytest.raises(KeyboardInterrupt):
        bus.read(1, 3, 2)
    port.script = sound
    assert bus.read(1, 3, 2) == Reply(0, b"\x03\x04")


def test_the_sdk_s_global_byte_order_does_not_reach_us():
    bus, port = scripted(sound)
    scservo_sdk.PacketHandler(1)
    try:
        bus.sync_write(reg.GOAL_POSITION, {1: 0x0102, 2: -5})
        assert port.sent[0][7:-1] == bytes.fromhex("01 02 01 02 05 80")
        assert bus.read_register([1], reg.MODEL) == {1: 0x0403}
    finally:
        scservo_sdk.PacketHandler(0)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda bus: bus.ping(254), "IDs run from 0 to 253"),
        (lambda bus: bus.read(1, 80, 8), "87-byte table"),
        (lambda bus: bus.sync_write(reg.GOAL_POSITION, {1: 0, 2: 40000}), "goal_position"),
        (lambda bus: bus.sync_write(reg.GOAL_POSITION, {1: 0.5}), "whole numbers"),
        (lambda bus: bus.write(1, reg.GOAL_POSITION, -32767), "FF FF"),
        (lambda bus: bus.sync_write(reg.TORQUE_LIMIT, {1: 65535}), "FF FF"),
        (lambda bus: bus.sync_write(reg.LOCK, dict.fromkeys(range(200), 1)), "one frame"),
        (lambda _: requests.sync_write(42, {1: b"ab", 2: b"a"}), "same number of bytes"),
    ],
)
def test_a_malformed_request_is_never_sent(call, complaint):
    bus, port = scripted(sound)
    with pytest.raises(ValueError, match=complaint):
        call(bus)
    assert port.sent == []


def test_an_empty_sync_write_sends_nothing():
    bus, port = scripted(sound)
    bus.sync_write(reg.GOAL_POSITION, {})
    assert port.sent == []


def test_a_bus_with_the_first_release_s_hooks_still_reads():
    bus, jobs = Bus.over(ScriptedPort(sound), doze=None), []
    bus.while_next_waiting(lambda: jobs.append("done"))
    assert [bus.read(1, 3, 2) for _ in range(2)] == [Reply(0, b"\x03\x04")] * 2
    assert jobs == ["done"]


def test_the_other_package_named_scservo_sdk_builds_the_same_frames(monkeypatch):
    class OwnsItsPort:  # the calling convention of ftservo-python-sdk
        def __init__(self, port, _byte_order):
            self.readTx = functools.partial(scservo_sdk.protocol_packet_handler().readTx, port)

    monkeypatch.setattr(requests, "protocol_packet_handler", OwnsItsPort)
    monkeypatch.setattr(requests, "_HANDLER_OWNS_PORT", True)
    assert requests.read(1, 56, 2) == bytes.fromhex("FF FF 01 04 02 38 02 BE")


def test_a_bus_opens_reopens_and_closes_its_port(monkeypatch):
    port, calls = ScriptedPort(lambda _: b""), []
    port.reopen, port.close = (functools.partial(calls.append, n) for n in ("reopen", "close"))
    monkeypatch.setattr("so_bench.bus.bus.SerialPort", lambda *_: port)
    with Bus("anywhere") as bus:
        assert (bus.source, bus.ping(1), bus.last_request_ns) == ("virtual", None, 0)
        bus.reopen()
        port.script = lambda request: [(25, sound(request))]  # a silent servo gets its wait back
        assert bus.read(1, 3, 2) == Reply(0, b"\x03\x04")
    assert calls == ["reopen", "close"]


@pytest.mark.parametrize(
    ("is_refused", "factory"),
    [
        (lambda first, end: first < 80 and end > 71, TABLE[80:]),
        (lambda _, end: end > 71, bytes(7)),
        (lambda first, end: end > 71 or first == reg.ID.address, None),
    ],
    ids=["the gap", "all past 70", "too lossy to tell"],
)
def test_a_table_is_read_around_what_the_firmware_refuses(is_refused, factory):
    bus, _ = scripted(lambda r: b"" if is_refused(r[5], r[5] + r[6]) else sound(r))
    for _ in range(2):
        assert bus.read_table(1) == (factory and TABLE[:71] + bytes(9) + factory)


def test_a_servo_back_from_silence_is_asked_again_but_only_once():
    bus, port = scripted(lambda _: b"")
    for _ in range(20):  # until a reply of any length could be a late one
        bus.read(1, 3, 2)
    port.script, port.sent = sound, []
    assert bus.read(1, 3, 2) == Reply(0, b"\x03\x04")
    assert len(port.sent) == 2

    # Here only one length fits, and the reads that would free it get no answer.
    port.script = lambda request: sound(request) if request[5] == 80 else b""
    assert bus.read(1, 80, 7) == Reply(0, TABLE[80:])
    port.sent.clear()
    assert bus.read(1, 80, 7) is None
    assert [request[5] for request in port.sent].count(80) == 2


def test_a_read_with_no_room_for_spare_bytes_is_still_fresh():
    numbers = itertools.count()
    bus, port = scripted(lambda request: b"".join(replies(request, bytes([next(numbers)]) * 87)))
    for _ in range(3):
        assert bus.read(1, 80, 7).data == bytes([len(port.sent) - 1]) * 7
