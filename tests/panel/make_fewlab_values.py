"""Write fewlab_values.json. Run it with a Python that has fewlab 4.0."""

import json
from pathlib import Path


def main():
    import fewlab
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(0, 1, 9), (12, 9)) * (rng.random((12, 9)) < 0.6)
    counts[4] = 0
    x = rng.normal(size=(12, 2)).round(2)
    values = {"counts": counts.tolist(), "x": x.tolist()}
    features = pd.DataFrame(np.c_[np.ones(12), x])
    for name, ridge in {"plain": None, "ridge": 0.7}.items():
        found = fewlab.influence(pd.DataFrame(counts), features, ridge=ridge)
        values[name] = {
            "influence": found.H.T.tolist(),
            "spectrum": list(fewlab.direction_spectrum(found)),
            "contrast": list(
                fewlab.contribution_scores(found, contrast=np.array([[0.0], [1.0], [-2.0]]))
            ),
            **{
                loss: list(fewlab.contribution_scores(found, loss=loss))
                for loss in ("coefficient", "prediction", "regressor")
            },
        }
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in values.items())
    Path(__file__).with_name("fewlab_values.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
