"""Partitioned scoring, as docs/python.md shows it."""

import pandas as pd
import pytest

pytestmark = pytest.mark.slow


def test_two_workers_give_the_local_predictions_and_each_loads_the_model_once(adult, adult_rows):
    import dask.dataframe as dd
    from dask.distributed import Client, LocalCluster

    def loads():
        from sepnet._model.model import _unpickle

        return _unpickle.cache_info().misses

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    quiet = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(**options, **quiet) as cluster, Client(cluster) as client:
        partitions = dd.from_pandas(adult_rows, npartitions=16)
        columns = adult.predict_frame(adult_rows.head(0))
        for ray in ((1, 0), (0.3, 0.7)):
            scored = partitions.map_partitions(adult.predict_frame, ray=ray, meta=columns).compute()
            pd.testing.assert_frame_equal(scored, adult.predict_frame(adult_rows, ray))
        assert [*client.run(loads).values()] == [1, 1]
