"""Monte Carlo studies on the design of Xu, Hong and Fisher (arXiv 1609.03344, section 4).

Examples
--------
>>> from gareg import simulate
>>> simulate.Design(p=20).p
20
"""

from gareg.simulate.design import Design
from gareg.simulate.risk import RiskStudy, excess_risk
from gareg.simulate.runner import replicate
from gareg.simulate.study import Study, run
from gareg.simulate.table import table3

__all__ = ["Design", "RiskStudy", "Study", "excess_risk", "replicate", "run", "table3"]
