"""Dual coordinate descent on the squared hinge loss (Hsieh et al. 2008), in 16 SIMD lanes.

Each lane holds one binary problem. A feature's weights in all lanes fill one cache line, so 16
problems cost about as much as one. Each lane minimizes

    1/2 sum_f w_f^2 / variance_f  +  sum_d cost_d max(0, 1 - y_d w.x_d)^2
"""

import numpy as np

from textweave.linalg.jit import kernel
from textweave.linalg.simd import LANE_COUNT, load, multiply, multiply_add, store, zeros


@kernel
def accumulate_counts(indptr, indices, row_counts, feature_counts):  # type: ignore[no-untyped-def]
    """In each lane, add `row_counts[row]` to `feature_counts` of every feature in that row."""
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            offset = indices[entry] * LANE_COUNT
            if offset >= 0:
                increment = load(row_counts, row * LANE_COUNT)
                total = multiply_add(load(feature_counts, offset), 1, increment)
                store(feature_counts, offset, total)


@kernel
def run_coordinate_descent(  # type: ignore[no-untyped-def]
    row_order, words, pairs, subwords, dense, pair_offset, subword_offset, dense_offset,
    signs, costs, variances, weights, duals, squared_norms, is_first_epoch,
    subword_entries, columns, values, lane_buffer,
):  # fmt: skip
    """Update `weights` and `duals` once for each row. Returns the dual objective's increase.

    Each row is first expanded into the buffers `columns` and `values`. The first epoch computes
    `squared_norms`, for which it merges the subwords that a row's words share.
    """
    total_gain = 0.0
    for row in row_order:
        size = 0
        for entry in range(words.indptr[row], words.indptr[row + 1]):
            word, weight = words.indices[entry], words.data[entry]
            if word < 0:
                continue
            columns[size], values[size] = word, weight
            size += 1
            for position in range(subwords.indptr[word], subwords.indptr[word + 1]):
                source, target = np.uint64(position), np.uint64(size)
                subword, value = np.uint32(subwords.indices[source]), weight * subwords.data[source]
                if is_first_epoch:
                    previous = subword_entries[subword]
                    if previous < size and columns[previous] == subword_offset + subword:
                        values[previous] += value
                        continue
                    subword_entries[subword] = size
                columns[target], values[target] = subword_offset + subword, value
                size += 1
        for entry in range(pairs.indptr[row], pairs.indptr[row + 1]):
            columns[size], values[size] = pair_offset + pairs.indices[entry], pairs.data[entry]
            size += pairs.indices[entry] >= 0  # Branchless: an unknown pair is overwritten.
        for column in range(dense.shape[1]):
            target = np.uint64(size + column)
            columns[target], values[target] = dense_offset + column, dense[row, column]
        size += dense.shape[1]

        score = squared_norm = zeros()
        for entry in range(size):
            score = multiply_add(score, values[entry], load(weights, columns[entry] * LANE_COUNT))
        if is_first_epoch:
            for entry in range(size):
                variance = load(variances, columns[entry] * LANE_COUNT)
                squared_norm = multiply_add(squared_norm, values[entry] * values[entry], variance)
            store(squared_norms, row * LANE_COUNT, squared_norm)

        store(lane_buffer, 0, score)
        gain = np.float32(0)
        for lane in range(LANE_COUNT):
            diagonal = np.float32(0.5) / max(costs[row, lane], np.float32(1e-12))
            margin = signs[row, lane] * lane_buffer[lane]
            gradient = margin - np.float32(1) + diagonal * duals[row, lane]
            curvature = squared_norms[row, lane] + diagonal
            step = (
                max(-gradient / curvature, -duals[row, lane])
                if costs[row, lane] > 0
                else np.float32(0)
            )
            duals[row, lane] += step
            lane_buffer[lane] = step * signs[row, lane]
            gain -= step * (gradient + np.float32(0.5) * curvature * step)

        if gain > 0:
            total_gain += float(gain)
            steps = load(lane_buffer, 0)
            for entry in range(size):
                offset = columns[entry] * LANE_COUNT
                update = multiply(steps, load(variances, offset))
                store(weights, offset, multiply_add(load(weights, offset), values[entry], update))
    return total_gain
