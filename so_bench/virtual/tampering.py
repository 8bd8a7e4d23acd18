"""The faults that are no more than a register holding something unexpected."""

from so_bench.bus import registers as reg
from so_bench.rig.rig import Rig
from so_bench.virtual.faults import Fault

_GAINS = {"p": reg.P_GAIN, "i": reg.I_GAIN, "d": reg.D_GAIN}


def tampered_registers(fault: Fault, rig: Rig, index: int) -> dict[reg.Register, int]:
    """What `fault` puts in the servo of joint `index`; nothing if it is another sort of fault."""
    values = fault.values
    match fault.kind:
        case "gain":
            return {_GAINS[key]: int(value) for key, value in values.items()}
        case "voltage_limit":
            return {reg.MAX_VOLTAGE: round(fault.number("volts") * reg.UNITS_PER_VOLT)}
        case "firmware":
            major, minor = str(values["version"]).split(".")
            return {reg.FIRMWARE_MAJOR: int(major), reg.FIRMWARE_MINOR: int(minor)}
        case "duplicate_id":
            neighbour = rig.joints[index - 1 if index else 1]
            return {reg.ID: int(values.get("id", neighbour.servo_id))}
        case "baud":
            return {reg.BAUD_CODE: reg.BAUD_RATES.index(int(values["bps"]))}
        case "register":
            return {reg.REGISTERS[str(values["name"])]: int(values["value"])}
    return {}
