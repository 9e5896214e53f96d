from score_survey import score


def test_a_reference_field_at_the_pole_is_within_every_limit(shared, bin_dir, device, tmp_path):
    figures, missed = score(bin_dir, device, tmp_path, "field", 3)
    assert not missed and len(figures) >= 16, figures


# The galaxy lies in a gap, where only two frames of one detector see it.
def test_a_reference_mosaic_of_two_pointings_is_within_every_limit(shared, bin_dir, device, tmp_path):
    figures, missed = score(bin_dir, device, tmp_path, "pointings", 2)
    assert not missed and len(figures) >= 22, figures
