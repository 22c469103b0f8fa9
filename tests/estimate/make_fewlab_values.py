"""Write fewlab_values.json. Run it with a Python that has fewlab 4.0."""

import json
from pathlib import Path


def main():
    import fewlab
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    n_units, n_entities = 20, 40
    counts = rng.poisson(rng.gamma(0.5, 4, (n_units, n_entities)))
    x = rng.normal(size=n_units).round(2)
    label = rng.integers(0, 2, n_entities)
    proxy = (0.6 * label + rng.uniform(0, 0.4, n_entities)).round(2)
    outcome = (x + 5 * counts @ label / counts.sum(1) + rng.normal(0, 0.2, n_units)).round(2)
    pi = rng.uniform(0.5, 1.1, n_entities).clip(max=1).round(2)
    chosen = (rng.uniform(size=n_entities) < pi).astype(int)

    names = pd.Index([f"e{place}" for place in range(n_entities)])
    table, features = pd.DataFrame(counts, columns=names), pd.DataFrame({"one": 1.0, "x": x})
    influence = fewlab.influence(table, features)
    sample = fewlab.LabelSample(names[chosen == 1], pd.Series(pi, names), "given+poisson")
    labels = pd.Series(label, names, name="label")

    values = {}
    for variance in ("poisson", "hajek", "balanced"):
        for suffix, guess in (("", None), (" proxy", pd.DataFrame({"label": proxy}, names))):
            found = fewlab.estimate(
                influence, sample, labels, counts=table, X=features, proxy=guess,
                variance=variance, row_model_se=True,
            )  # fmt: skip
            parts = ["coefficients", "design_se", "design_cov", "regression_se", "fitted"]
            values[variance + suffix] = {p: np.ravel(getattr(found, p)).tolist() for p in parts}
    effect = fewlab.estimate_share_effect(
        influence, table, features, sample, labels, pd.Series(outcome)
    )
    values["effect"] = [effect.coefficient, effect.naive, effect.attenuation]

    inputs = {"counts": counts, "x": x, "outcome": outcome, "label": label, "proxy": proxy}
    inputs |= {"p": pi, "chosen": chosen}
    values["inputs"] = {name: array.tolist() for name, array in inputs.items()}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in values.items())
    Path(__file__).with_name("fewlab_values.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
