import pytest
import torch

from sepnet._task.targets import ClassTarget
from sepnet_trainer._tabular.losses import Rows, excess_loss, squared_gap

TARGET = ClassTarget(name="y", classes=["no", "yes"])


def rows(logits, truth):
    output = torch.tensor(logits).float()[:, None].requires_grad_()
    return Rows(
        output, torch.zeros_like(output), torch.tensor(truth).float(), torch.ones(len(truth))
    )


@pytest.mark.parametrize(("threshold", "gap"), [(0.5, 0.5), (0.2, 0.25)])
def test_for_two_groups_the_loss_is_the_squared_gap_in_decisions(threshold, gap):
    batch = rows([1, 1, 1, -3, 1, -1, -3, -3], [1] * 8)
    target = TARGET.model_copy(update={"threshold": threshold})
    loss = squared_gap(target, "parity_gap", 2, batch, torch.tensor([0] * 4 + [1] * 4))
    assert loss.item() == pytest.approx(gap**2)
    loss.backward()
    assert batch.output.grad[:, 0].sign().tolist() == [1] * 4 + [-1] * 4


@pytest.mark.parametrize("kind", ["parity_gap", "opportunity_gap", "odds_gap"])
@pytest.mark.parametrize(
    ("groups", "truth"),
    [
        ([0, 0, 0], [1, 0, 1]),
        ([0, 0, 1], [1, 0, 0]),
        ([0, 1, 1], [0, 0, 0]),
        ([-1, -1, -1], [1, 0, 1]),
    ],
)
def test_a_batch_without_a_group_or_its_positives_stays_finite(kind, groups, truth):
    batch = rows([2, -1, 0.5], truth)
    loss = squared_gap(TARGET, kind, 2, batch, torch.tensor(groups))
    loss.backward()
    assert loss.isfinite()
    assert batch.output.grad.isfinite().all()


@pytest.mark.parametrize(("label_share", "goal"), [(0, 0.5), (0.4, 0.7), (1, 1)])
def test_the_fit_is_a_log_loss_against_a_mix_of_label_and_teacher(label_share, goal):
    batch = rows([1.5], [1])
    log_loss = torch.nn.functional.binary_cross_entropy_with_logits
    expected = log_loss(torch.tensor(1.5), torch.tensor(float(goal))) - torch.tensor(2.0).log()
    torch.testing.assert_close(excess_loss(label_share, TARGET, batch).detach(), expected)
