"""Write peer_values.json. Run it with a Python that has fewlab 4.0 and glide-py 0.11."""

import json
from pathlib import Path


def main():
    import fewlab
    import numpy as np
    import pandas as pd
    from glide import samplers

    rng = np.random.default_rng(0)
    rows = 24
    score, cost = rng.lognormal(0, 2, rows).round(3), rng.uniform(1, 4, rows).round(1)
    u = rng.uniform(0.05, 0.7, rows).round(2)
    group = np.repeat([0, 1, 2, 3], [30, 50, 70, 90])
    proxy = (rng.normal(size=len(group)) * np.array([3, 1, 2, 0.5])[group]).round(1)
    y = rng.integers(0, 2, 12).astype(float)
    judge = (y + rng.normal(0, 0.25, 12)).round(2)

    scores, costs = pd.Series(score), pd.Series(cost)
    designs = {
        "optimal": fewlab.poisson_pps(scores, 10),
        "optimal with costs": fewlab.poisson_pps(scores, 20, cost=costs),
        "optimal with a floor": fewlab.poisson_pps(scores, 10, pi_min=0.2),
        "core and tail": fewlab.core_plus_tail(scores, 10),
        "uniform": fewlab.simple_random(scores, 10),
        "for risk": fewlab.min_cost_for_risk(scores, 30.0, cost=costs),
    }
    values = {name: {"pi": list(d.probabilities), "risk": d.risk} for name, d in designs.items()}
    values["robust"] = {"pi": list(fewlab.robust_pps(scores, 6, prevalence=0.2).probabilities)}

    # glide zeroes `pi` where its budget runs out; the largest over seeds is the rate.
    def rates(sample):
        return {"pi": list(np.max([sample(seed)[0] for seed in range(50)], axis=0))}

    one_rate = samplers.CostOptimalRandomSampler().fit(y, judge)
    row_rates = samplers.CostOptimalSampler().fit(y)
    values["active"] = rates(lambda seed: samplers.ActiveSampler().sample(u, 5, seed))
    values["one rate"] = rates(lambda seed: one_rate.sample(rows, 10.0, 1.0, 1000.0, seed))
    values["a rate a row"] = rates(lambda seed: row_rates.sample(u, 10.0, 1.0, 1000.0, seed))
    for strategy in ("neyman", "proportional"):
        chosen = samplers.StratifiedSampler().sample(proxy, group, 47, strategy, 0)
        values[strategy] = np.bincount(group, np.nan_to_num(chosen)).tolist()

    inputs = {"score": score, "cost": cost, "u": u, "group": group, "proxy": proxy}
    inputs |= {"y": y, "judge": judge}
    values["inputs"] = {name: array.tolist() for name, array in inputs.items()}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in values.items())
    Path(__file__).with_name("peer_values.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
