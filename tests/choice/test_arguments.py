"""Arguments given in the wrong place."""

import pytest


def test_a_files_name_in_place_of_the_rays_points_to_data(adult):
    with pytest.raises(TypeError, match="Give labelled rows as `data=`"):
        adult.front("rows.csv")
