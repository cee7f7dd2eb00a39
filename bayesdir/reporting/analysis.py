"""What was found and whether to trust it, worked out from the numbers."""

from dataclasses import dataclass
from typing import Any

from bayesdir.reporting import trust
from bayesdir.reporting.description import describe_conjugate, describe_mixture
from bayesdir.results.conjugate import ConjugateFit


@dataclass(frozen=True)
class Analysis:
    """The results that are reported together. Any may be None, but not both fits."""

    em: Any = None
    posterior: Any = None
    selection: Any = None
    comparison: Any = None
    check: Any = None

    @property
    def fits(self) -> list[Any]:
        """The fits that are present, the point fit first."""
        return [fit for fit in (self.em, self.posterior) if fit is not None]

    @property
    def lead(self) -> Any:
        """The fit whose numbers are quoted: the posterior, if there is one."""
        return self.fits[-1]

    def found(self) -> list[str]:
        """Return what was found, the main sentence first."""
        lead = self.lead
        return (
            describe_conjugate(lead) if isinstance(lead, ConjugateFit) else describe_mixture(lead)
        )

    def judgements(self) -> list[trust.Judgement]:
        """Return a judgement on each thing that was examined."""
        chosen = (
            [] if self.selection is None else [trust.judge_selection(self.selection, self.lead.k)]
        )
        judged = [
            *map(trust.judge_fit, self.fits),
            *trust.judge_pooling(self.lead),
            *chosen,
            *trust.judge_comparison(self.comparison),
            *trust.judge_check(self.check),
        ]
        return list(dict.fromkeys(judged))
