# The study for a cluster: four times the matrix size m, and more replicates.
#   ./run --configfile config/full.yaml --profile PROFILE
# Each n scales with m r, so the default ground truths, bandwidths and margins still apply.
replicates_per_job: 4
candidate_jobs: 12

theorem_3_1:
  shared: {size: 96, replicates: 100}
  sweeps:
    n_0.5: &octaves
      samples: [65536, 262144, 1048576, 4194304, 16777216, 67108864]
    n_1.5: *octaves
    n_2.5: *octaves
    m: {size: [32, 64, 128, 256, 512], samples: 4194304}
    r: {size: 320, rank: [1, 2, 4, 8, 16], samples: 4194304}

theorem_4_1:
  shared: {size: 96, replicates: 40}
  sweeps:
    n_0.5: {samples: [49152, 196608, 786432, 3145728, 12582912, 50331648]}  # 4 to 128 windows
    n_1.5: {samples: [248832, 607500, 1259712, 3981312, 20155392, 63700992]}  # 4 to 16 windows
    n_2.5: {samples: [139968, 786432, 3000000, 8957952, 22588608, 50331648]}  # 3 to 8 windows
    m: {size: [64, 104, 176, 324], samples: 4251528}
    r: {size: 320, samples: 4251528}

theorem_4_2:
  shared: {size: 256, replicates: 60}
  sweeps:
    n_0.5: &kernel
      size: 256
      samples: [262144, 1048576, 4194304, 16777216, 67108864]
    n_1.5: *kernel
    n_2.5: *kernel
    m: {size: [64, 128, 256, 512], samples: 4194304}

function_class:
  shared: {size: 48, samples: [80000, 320000], replicates: 150}

# The loss varies most in a small matrix, so only the number of replicates grows.
high_probability:
  shared: {replicates: 1000}

constants:
  sweeps:
    m_384: {replicates: 40}
    m_768: {replicates: 40}
    m_1536: {size: 1536, samples: [116736, 460800, 1843200], replicates: 20}

examples:
  shared: {size: 96, samples: [186624, 944784, 4112784, 23040000], replicates: 40}

theorem_5_1:
  sets: {shapes: &shapes [[16, 2], [48, 8], [128, 16]], bumps: [8, 12, 24, 48, 96, 384]}
  sweeps: &bayes
    bayes_0.5: {replicates: 200}
    bayes_1.5: {replicates: 200}
    bayes_2.5: {replicates: 200}
theorem_5_2:
  sets: {shapes: *shapes, bumps: [16, 24, 48, 96, 384]}
  sweeps: *bayes

algorithm_1:
  shared:
    size: 192
    samples: [80000, 800000, 8000000]
    replicates: 20
  sweeps:
    n_0.5: {samples: [48000, 480000, 4800000]}

degree_selection:
  shared: {size: 48, samples: [20000], replicates: 40}

figure_2:
  shared: {replicates: 40}
  sweeps:
    pointwise: &paper
      samples: [115200, 583200, 1843200, 4500000, 9331200, 29491200]  # 2 to 8 windows
    integrated: *paper

leaderboard:
  estimators: [local_polynomial, pointwise, kernel, dlr, static_completion, smoothed_completion, cp,
               auto]
  truths: [collaborative_filtering, rotating_subspaces, drifting_factors]
  designs: [uniform, uneven_sampling]
  samples: [2000, 8000, 32000, 128000]
  size: 24
  replicates: 8
  bandwidth_factors: [2, 1.4, 1, 0.7, 0.5, 0.35, 0.25, 0.18, 0.125]
  time_nodes: 401
  timeout: 3600
