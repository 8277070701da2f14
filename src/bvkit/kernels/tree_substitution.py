"""Changes in a tree ensemble's output when a group of columns is substituted from a donor row."""

import numpy as np
from numba import njit, uint64


@njit(cache=True, nogil=True)
def accumulate_leaf_changes(
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    children: np.ndarray,
    value: np.ndarray,
    rows: np.ndarray,
    donors: np.ndarray,
    donor_indices: np.ndarray,
    column_groups: np.ndarray,
    totals: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Add each row's leaf values to `totals`, and their change under substitution to `changes`.

    `changes[row, group, draw]` is for the group's columns taken from `donors[donor_indices[row, draw]]`.
    A tree is traversed again only for groups on the row's decision path, from the first node at which the
    donor diverges. `<=` goes left; `feature` is -1 at a leaf and `column_groups` is -1 for no group.
    """
    draw_count = donor_indices.shape[1]
    # The last traversal in which each (group, draw) diverged from the row's decision path.
    last_divergence = np.zeros((changes.shape[1], draw_count), dtype=np.int64)
    traversal = 0
    # Diverging branches as (node, donor, group, draw), and the indices of those not yet at a leaf.
    # Split outcomes are unpredictable, so both queues are updated without conditional jumps.
    branches = np.empty((last_divergence.size + 1, 4), dtype=np.uint64)
    pending = np.empty(last_divergence.size + 1, dtype=np.uint64)
    is_pending = np.empty(pending.size, dtype=np.bool_)
    for root in roots:  # Trees are the outer loop for cache locality.
        for row in range(rows.shape[0]):
            traversal += 1
            path_node, branch_count = uint64(root), uint64(0)
            while feature[path_node] >= 0:
                column = uint64(feature[path_node])
                split_value, goes_right = threshold[path_node], rows[row, column] > threshold[path_node]
                if column_groups[column] >= 0:
                    group = uint64(column_groups[column])
                    other_child = children[path_node, uint64(not goes_right)]
                    for draw in range(draw_count):
                        donor, previous = uint64(donor_indices[row, draw]), last_divergence[group, draw]
                        diverges = ((donors[donor, column] > split_value) != goes_right) & (
                            previous != traversal
                        )
                        last_divergence[group, draw] = max(previous, traversal * diverges)
                        branches[branch_count, 0], branches[branch_count, 1] = other_child, donor
                        branches[branch_count, 2], branches[branch_count, 3] = group, draw
                        branch_count += uint64(diverges)
                path_node = uint64(children[path_node, uint64(goes_right)])
            totals[row] += value[path_node]

            pending_count = uint64(0)
            for branch in range(branch_count):
                pending[pending_count] = branch
                pending_count += uint64(feature[branches[branch, 0]] >= 0)
            while pending_count:
                previous_count, pending_count = pending_count, uint64(0)
                for index in range(previous_count):
                    branch = pending[index]
                    node = branches[branch, 0]
                    column = uint64(feature[node])
                    is_substituted = uint64(column_groups[column]) == branches[branch, 2]
                    donor_right = donors[branches[branch, 1], column] > threshold[node]
                    row_right = rows[row, column] > threshold[node]
                    takes_right = (is_substituted & donor_right) | ((not is_substituted) & row_right)
                    node = uint64(children[node, uint64(takes_right)])
                    branches[branch, 0], is_pending[index] = node, feature[node] >= 0
                # In the loop above, this store's address would delay the next branch's loads.
                for index in range(previous_count):
                    pending[pending_count] = pending[index]
                    pending_count += uint64(is_pending[index])
            for branch in range(branch_count):
                changes[row, branches[branch, 2], branches[branch, 3]] += (
                    value[branches[branch, 0]] - value[path_node]
                )
