"""Every quantity that a bench measurement yields. Importing this is cheap."""

from so_bench.measure.results import QuantityKind

FRICTION_SPEEDS_RAD_S = (0.1, 0.5, 1.0, 2.0, 5.0)
FRICTION_WAYS = {"": "", "_up": ", towards higher angles", "_down": ", towards lower angles"}


def friction_name(speed_rad_s: float, way: str = "") -> str:
    return f"friction_{speed_rad_s:g}{way}_nm".replace(".", "p")


# The allowances span friction ±10 % and a supply ±0.2 V: `benchmarks/measurements.py healthy`.
QUANTITIES: dict[str, QuantityKind] = {
    "step_delay_ms": QuantityKind("Step delay", "ms", 10, 0.15),
    "step_rise_ms": QuantityKind("Step rise time", "ms", 15, 0.15),
    "step_overshoot_pct": QuantityKind("Step overshoot", "%", 5, 0.2),
    "step_final_error_deg": QuantityKind("Error after a step", "°", 0.3, 0.2),
    "bandwidth_hz": QuantityKind("Bandwidth", "Hz", 0.3, 0.3),
    "frequency_peak_db": QuantityKind("Highest gain", "dB", 1.3),
    "phase_lag_1hz_deg": QuantityKind("Phase lag at 1 Hz", "°", 4, 0.2),
    "backlash_deg": QuantityKind("Backlash", "°", 0.35, 0.15),
    "dead_band_deg": QuantityKind("Dead band", "°", 0.35, 0.3),
    **{
        # The back-EMF is taken off, and with it goes an error that grows with speed.
        friction_name(speed, way): QuantityKind(
            f"Friction at {speed:g} rad/s{words}", "N·m", 0.02 + 0.015 * speed, 0.35
        )
        for speed in FRICTION_SPEEDS_RAD_S
        for way, words in FRICTION_WAYS.items()
    },
    "stiffness_nm_rad": QuantityKind("Stiffness", "N·m/rad", 0.3, 0.12),
    "reflected_inertia_kg_m2": QuantityKind("Reflected inertia", "kg·m²", 0.002, 0.1),
    "heating_rise_c": QuantityKind("Temperature rise in the hold", "°C", 3, 0.3),
    "heating_rate_c_min": QuantityKind("Rate of heating", "°C/min", 2, 0.3),
    "heating_duty_pct": QuantityKind("Duty in the hold", "%", 2, 0.25),
    "grip_span_deg": QuantityKind("The jaw's span", "°", 1),
    "grip_contact_deg": QuantityKind("The jaw's angle at contact", "°", 1),
    "grip_duty_pct": QuantityKind("Duty at the force ceiling", "%", 2, 0.05),
    "grip_force_n": QuantityKind("Force ceiling at the jaw's tip", "N", 0.5, 0.12),
    "touch_deg": QuantityKind("Angle at the datum", "°", 0.6),
}
