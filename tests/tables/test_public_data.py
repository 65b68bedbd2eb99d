import pytest

from sepnet._tables import ReadOptions, read_table


@pytest.mark.parametrize(
    ("path", "shape", "column", "first"),
    [
        ("adult/train.csv", (32_561, 15), "fnlwgt", "77516"),
        ("compas/compas-scores-two-years.csv", (7_214, 53), "c_jail_in", "2013-08-13 06:03:42"),
        ("credit/UCI_Credit_Card.csv", (30_000, 25), "limit_bal", "20000"),
        ("student/student-mat.csv", (395, 33), "G1", "5"),
        ("jura/jura.arff", (359, 18), "Xloc", "2.386"),
        ("emotions/emotions.arff", (593, 78), "Mean_Acc1298_Mean_Mem40_Flux", "0.091225"),
        ("rankings/uci.csv", (384, 4), "method", "Boosted Stumps"),
    ],
)
def test_shape_and_first_value(shared_data, path, shape, column, first):
    table = read_table(shared_data / path)
    assert (len(table), len(table.names)) == shape
    assert table.column(column)[0] == first


def test_adult_as_published(shared_data, contents):
    clean = read_table(shared_data / "adult/train.csv")
    options = ReadOptions(columns=clean.names)
    assert contents(read_table(shared_data / "adult/adult.data", options)) == contents(clean)
    test = read_table(shared_data / "adult/adult.test", options)
    assert (len(test), test.where(0)) == (16_281, "line 2 of adult.test")
    assert test.column("workclass").null_count() == 963
