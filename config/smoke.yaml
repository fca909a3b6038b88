# Smoke test that runs every rule of the study in about two minutes:
#   ./run --configfile config/smoke.yaml
# It keeps the default margins, so with this few replicates a verdict may be inconclusive.
smoothness: [1.5]
accept_inconclusive: true
candidate_jobs: 1

theorem_3_1:
  shared: {size: 16, replicates: 6}
  sweeps:
    n_1.5: {samples: [8192, 92682, 1048576]}
    m: {size: [12, 48], samples: 131072}
    r: {size: 40, rank: [1, 4], samples: 131072}

theorem_4_1:
  shared: {size: 12, replicates: 3}
  sweeps:
    n_1.5: {samples: [9842, 157464, 1215000]}
    m: {size: [12, 38], samples: 157464}
    r: {size: 32, rank: [1, 4], samples: 419904}

theorem_4_2:
  shared: {size: 16, replicates: 4}
  sweeps:
    n_1.5: {samples: [8192, 92682, 1048576]}
    m: {size: [12, 48], samples: 131072}

function_class:
  shared: {size: 8, samples: [15000], replicates: 12}

high_probability:
  shared: {replicates: 12}
  sweeps: {integrated: null, supremum: null}

constants:
  sweeps:
    m_24: {samples: [7200, 28800], replicates: 8}
    m_48: null
    m_96: {samples: [7296, 28800], replicates: 4, controls: []}
    m_192: null
    m_384: null
    m_768: null
    noiseless: {samples: [57600, 115200], replicates: 2}
  reach: {size: 96, per_cell: 0.8}
  logarithm: {inverse_bandwidths: [16, 1024], replicates: 60}

examples:
  shared: {size: 12, samples: [23328, 2345778], replicates: 2}
  sweeps: {collaborative_filtering: null, matrix_times_function: null, moving_points: null}

theorem_5_1:
  sets: {shapes: &small [[8, 2], [8, 4]], bumps: [8, 24]}
  sweeps:
    bayes_1.5: {bumps: [2, 3], replicates: 32}
theorem_5_2:
  sets: {shapes: *small, bumps: [16, 48]}
  sweeps:
    bayes_1.5: {bumps: [2, 3], replicates: 12}
theorem_5_3:
  sets: {bumps: [8, 24]}

algorithm_1:
  shared:
    size: 12
    samples: [5000, 500000]
    penalty_factor: 0.65
    smallest_bandwidth: 0.015
    degrees: [1, 2]

degree_selection:
  shared:
    size: 8
    samples: [2500]
    smallest_bandwidth: 0.25
    degrees: [0, 1, 2, 6, 14]
    replicates: 3

figure_1:
  examples: [moving_points]
  design: {size: 30, samples: [1600, 25600, 409600]}

figure_2:
  shared: {size: 24, replicates: 3}
  sweeps:
    pointwise: &few {samples: [18432, 720000]}
    integrated: *few

table_1:
  sample: {size: 24, samples: 512000}
  smallest_bandwidth: 0.05

convergence:
  design: {size: 4, samples: 300}

crosscheck:
  design: {size: 4, samples: 300, degrees: [1], weights: [chebyshev]}

leaderboard:
  estimators: [dlr, static_completion]
  truths: [rotating_subspaces]
  samples: [400]
  size: 6
  replicates: 2
