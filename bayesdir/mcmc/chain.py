"""One chain: a state, the kernel that moves it, and the tuner that adapts that kernel at first."""

import numpy as np

from bayesdir.mcmc.kernel import Kernel, gibbs_sweep, transition
from bayesdir.mcmc.starts import Starts
from bayesdir.mcmc.state import State, Target


class Chain:
    """The chain numbered `index`, whose first `tune` draws adapt its kernel."""

    def __init__(
        self, target: Target, starts: Starts, index: int, tune: int, rng: np.random.Generator
    ) -> None:
        self.target, self.rng, self.draws = target, rng, 0
        self.state, self.kernel = starts.first_state(target, index, rng), Kernel(splits=1.0)
        self.tuner = target.weights.tuner(target, starts, tune, rng)

    def advance(self, thin: int = 1) -> State:
        """Take one draw, which after tuning is `thin` transitions."""
        kernel = self.kernel
        if thin > 1 and self.draws >= self.tuner.tune:
            kernel = kernel._replace(repeats=thin * kernel.repeats)
        self.state, acceptances = transition(self.target, kernel, self.state, self.rng)
        if self.draws < self.tuner.tune:
            adapted = self.tuner.adapt(self.draws, self.kernel, self.state, acceptances)
            self.kernel, self.state = adapted
        self.draws += 1
        return self.state

    def warmed_up(self) -> State:
        """Run the first stage of tuning, and return a state from which any sampler could go on."""
        while self.draws <= self.tuner.warm_up:
            self.advance()
        return gibbs_sweep(self.target, self.state, 0, self.rng)
