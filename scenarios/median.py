from pydantic import PositiveFloat

from netemu import Algorithm, Neighbours, Sample, State, dot


class MedianNLMS(Algorithm):
    """Adapt with a normalised LMS step, then take the median with the neighbours."""

    mu: PositiveFloat = 0.25

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        error = sample.y - dot(sample.phi, state.estimate)
        gain = self.mu / (1 + dot(sample.phi, sample.phi))
        adapted = state.estimate + gain * error * sample.phi
        return State(estimate=net.gather(adapted).median(adapted))
