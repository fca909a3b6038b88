# The default study. config/README.md explains every key.
seed: 1
targets:
  - theorem_3_1
  - theorem_4_1
  - theorem_4_2
  - function_class
  - high_probability
  - constants
  - examples
  - theorem_5_1
  - theorem_5_2
  - theorem_5_3
  - theorem_6_1
  - corollary_6_1
  - degree_selection
  - figure_1
  - figure_2
  - table_1
  - convergence
  - crosscheck
smoothness: [0.5, 1.5, 2.5]
accept_inconclusive: false
replicates_per_job: 200
candidate_jobs: 1

# Thresholds of the checks.
limits:
  decades: 2
  bound_growth: 0
  class_constant: 1
  tail_factor: 2
  tail_probability: 0.05
  quantile: 0.9
  bias_share: 0.05
  constant_margin: 0.15
  separation_margin: 0.01
  error_probability: 0.1
  floor_share: 0.75
  oracle_constant: 3
  median_ratio: 1.25
  hit_share: 0.5
  selected_over_model: 1.5
  control_smoothness: [1.5, 2.5]

# Upper bounds. A sweep named n_β varies the sample size at smoothness β; m and r vary the matrix
# size and the rank.
theorem_3_1:
  shared: &lasso
    estimator: pointwise
    size: 24
    rank: 2
    noise_sd: 1
    penalty_factor: 1
    weight: legendre
    solver: auto
    tol: 1e-6
    grid: []
    controls: []
    replicates: 12
  sweeps:
    n_0.5:
      <<: &rate_05 {smoothness: 0.5, exponent: -0.5, margin: 0.06}
      amplitude: -0.6
      trend: [2, 1]
      bandwidth: 4
      samples: &octaves [16384, 32768, 65536, 131072, 262144, 524288, 1048576, 2097152]
      grid: [0.4, 0.7, 1, 1.4, 2.25]
      controls: [fixed_bandwidth]
    n_1.5:
      <<:
        - &rate_15 {smoothness: 1.5, exponent: -0.75, margin: 0.06}
        - &cusp {amplitude: -1.4, trend: [2, 1], bandwidth: 1.2}
      samples: *octaves
      grid: &grid [0.5, 0.8, 1, 1.25, 1.75]
      controls: [fixed_bandwidth]
    n_2.5:
      <<: &rate_25 {smoothness: 2.5, exponent: -0.8333, margin: 0.06}
      amplitude: 50
      trend: [2, 1, 100]
      bandwidth: 0.75
      samples: *octaves
      grid: *grid
      controls: [fixed_bandwidth, degree_0]
    m:
      <<: [&rate_m {smoothness: 1.5, exponent: 0.75, margin: 0.15}, *cusp]
      size: [16, 24, 40, 64, 96]
      samples: 524288
      controls: [no_penalty]
    r:
      <<: [&rate_r {smoothness: 1.5, exponent: 0.75, margin: 0.2}, *cusp]
      size: 80
      rank: [1, 2, 4, 8]
      samples: 524288

# In the sweeps over n and m, the prescribed bandwidth gives a nearly integer number of windows.
theorem_4_1:
  shared: {<<: *lasso, estimator: global, replicates: 3}
  sweeps:
    n_0.5:
      <<: *rate_05
      amplitude: 0.4
      trend: [2]
      bandwidth: 2
      samples: [12288, 27648, 49152, 92928, 196608, 406272, 786432, 1555200]  # 4 to 45 windows
      grid: [0.5, 0.7, 1, 1.4, 3]
      controls: [fixed_bandwidth]
    n_1.5:
      <<: [*rate_15, &lacunary {amplitude: 0.75, trend: [6, 10], bandwidth: 0.75}]
      samples: [19683, 62208, 151875, 314928, 995328, 2430000]  # 3 to 10 windows
      grid: *grid
      controls: [fixed_bandwidth, degree_0]
    n_2.5:
      <<: *rate_25
      amplitude: 2.9
      trend: [6, 10, 20]
      bandwidth: 0.5
      samples: [34992, 196608, 750000, 2239488, 5647152]  # 3 to 7 windows
      grid: *grid
      controls: [fixed_bandwidth, degree_0]
    m:
      <<: [*rate_m, *lacunary]
      size: [16, 26, 44, 81]  # 9 to 6 windows
      samples: 1062882
      controls: [no_penalty]
    r:
      <<: [*rate_r, *lacunary]
      size: 80
      rank: [1, 2, 4, 8]
      samples: 1062882

# Bias dominates this risk, so the true slope of risk ÷ bound is near 0. `bound_growth` leaves room
# for its Monte Carlo interval.
theorem_4_2:
  shared: {<<: *lasso, estimator: kernel, size: 64, rank: 1, replicates: 12, bound_growth: 0.05}
  sweeps:
    n_0.5:
      <<: *rate_05
      size: 32
      amplitude: 0.1
      trend: [0]
      bandwidth: 4.5
      samples: &five [32000, 100000, 320000, 1000000, 3200000]
      grid: [0.45, 0.7, 1, 1.4]
      controls: [fixed_bandwidth]
    n_1.5:
      <<: [*rate_15, &peak {amplitude: 0.2, trend: [0.1], bandwidth: 1}]
      samples: *five
      grid: [0.65, 0.9, 1, 1.3]
      controls: [fixed_bandwidth]
    n_2.5:
      <<: *rate_25
      amplitude: 0.8
      trend: [0]
      bandwidth: 1
      samples: *five
      grid: [0.7, 0.9, 1, 1.2]
      controls: [fixed_bandwidth, order_1]
    m:
      <<: [*rate_m, *peak]
      size: [24, 40, 64, 96, 144]
      samples: 524288

# Theorem 4.1 on random ground truths, L and σ. `bandwidth` is the one constant in (6.1). Each range
# of L/σ gives about 2 to 40 windows.
function_class:
  shared:
    size: 12
    rank: 2
    samples: [20000, 80000]
    noise_range: [0.1, 10]
    bandwidth: 3.5
    penalty_factor: 1
    solver: fast
    tol: 1e-3
    margin: 0.15
    replicates: 60
  sweeps:
    class_0.5: {smoothness: 0.5, holder_to_noise: [1, 20]}
    class_1.5: {smoothness: 1.5, holder_to_noise: [12, 1500]}
    class_2.5: {smoothness: 2.5, holder_to_noise: [200, 100000]}

# The designs of Theorems 3.1, 4.1 and 4.2 at β = 1.5, at a size where the loss is far from constant.
high_probability:
  shared:
    <<: *lasso
    smoothness: 1.5
    size: 8
    samples: [3000, 96000]
    tol: 1e-3
    grid: [1]
    controls: [fixed_bandwidth]
    replicates: 200
  sweeps:
    pointwise: *cusp
    integrated: {<<: *lacunary, estimator: global}
    supremum: {<<: *peak, estimator: kernel, rank: 1, bound_growth: 0.06}

# Theorem 3.1's design at β = 1.5, with n/(m r) = 38, 150 and 600, and at m = 24 also 2,400.
constants:
  shared: {<<: [*lasso, *cusp], smoothness: 1.5, tol: 1e-5}
  sweeps:
    m_24:
      size: 24
      samples: [1824, 7200, 28800, 115200]
      replicates: 128
      controls: [half_data, no_penalty]
    m_48: {size: 48, samples: [3648, 14400, 57600], replicates: 64}
    m_96: {size: 96, samples: [7296, 28800, 115200], replicates: 56, controls: [no_penalty]}
    m_192: {size: 192, samples: [14592, 57600, 230400], replicates: 20}
    m_384: {size: 384, samples: [29184, 115200, 460800], replicates: 20}
    m_768: {size: 768, samples: [58368, 230400, 921600], replicates: 6}
    noiseless: {noise_sd: 0, samples: [115200, 460800], replicates: 4, controls: [off_centre]}
  reach: {size: 768, per_cell: 0.1}
  logarithm: {inverse_bandwidths: [16, 64, 256, 1024, 4096], per_bandwidth: 100, replicates: 160}

# The smallest n has 13 observations per entry and window. With fewer, the estimation error adds to
# the effective noise at that n, which steepens the risk exponent.
examples:
  shared:
    <<: [*rate_15, *lasso]
    estimator: global
    bandwidth: 0.4653
    samples: [46656, 236196, 1028196, 5760000]  # 6 to 20 windows
    tol: 1e-5
    controls: [fixed_bandwidth]
    replicates: 3
  sweeps:
    collaborative_filtering: {truth: collaborative_filtering, noise_sd: 0.54}
    matrix_times_function: {truth: matrix_times_function, noise_sd: 0.154}
    moving_points: {truth: moving_points, rank: 4, bandwidth: 0.3913, noise_sd: 0.78}
    turning_factors: {truth: turning_factors, noise_sd: 0.34}

# Lower bounds: `sets` are the proofs' hypothesis sets, and `sweeps` simulate the Bayes risk.
theorem_5_1:
  shared: {loss: pointwise, peak: 0.25, kappa: 0.1}
  sets: &sets
    shapes: [[16, 2], [16, 4], [48, 8]]
    bumps: [8, 12, 24, 48, 96]
    too_wide: 4
    too_tall: 4
  # Each `peak` gives the widest bump a height of about 0.3.
  sweeps:
    bayes_0.5:
      <<:
        - &bumps_05 {smoothness: 0.5, peak: 0.45, bumps: [2, 4, 8]}
        - &small {size: 16, rank: 4, solver: auto, tol: 1e-4, replicates: 64}
    bayes_1.5:
      <<: [&bumps_15 {smoothness: 1.5, peak: 0.85, bumps: [2, 3, 4]}, *small]
      replicates: 96
    bayes_2.5:
      <<: [&bumps_25 {smoothness: 2.5, peak: 1.7, bumps: [2, 3]}, *small]
      replicates: 192

theorem_5_2:
  shared: {loss: integrated, peak: 0.25, kappa: 0.1}
  sets: {<<: *sets, bumps: [16, 24, 48, 96]}
  sweeps:
    bayes_0.5: {<<: [*bumps_05, *small], replicates: 24}
    bayes_1.5: {<<: [*bumps_15, *small], replicates: 32}
    bayes_2.5: {<<: [*bumps_25, *small], replicates: 72}

theorem_5_3:
  shared: {loss: supremum, peak: 0.25, kappa: 0.1}
  sets: {<<: *sets, shapes: [[64, 2], [2, 2]]}  # max(m, log n) is m, then log n

# Theorem 6.1 and Corollary 6.1 evaluate the same replicates.
algorithm_1:
  shared:
    size: 48
    rank: 2
    samples: [20000, 200000, 2000000]
    noise_sd: 1
    penalty_factor: 0.8
    solver: auto
    tol: 1e-3
    smallest_bandwidth: null
    degrees: [0, 1, 2]
    replicates: 3
  sweeps:
    n_0.5:
      <<: [*rate_05, &series_05 {amplitude: 0.55, trend: [2]}]
      samples: [12000, 120000, 1200000]
      ranges: {smoothness: [0.4, 1.5], holder: [3, 15], bound: 6}
    n_1.5:
      <<: [*rate_15, &series_15 {amplitude: 0.62, trend: [6, 10]}]
      ranges: {smoothness: [1.2, 2.5], holder: [10, 200], bound: 16}
    n_2.5:
      <<: [*rate_25, &series_25 {amplitude: 2.3, trend: [6, 10, 20]}]
      ranges: {smoothness: [1.8, 2.8], holder: [10, 3000], bound: 22}

# Algorithm 1 on the same functions of time, with more degrees than it needs.
degree_selection:
  shared:
    size: 12
    rank: 2
    samples: [5000]
    noise_sd: 1
    penalty_factor: 0.8
    solver: fast
    tol: 1e-3
    smallest_bandwidth: 0.14
    degrees: [0, 1, 2, 3, 4, 6, 8, 14]
    replicates: 6
  sweeps:
    n_0.5: {<<: *series_05, smoothness: 0.5}
    n_1.5: {<<: *series_15, smoothness: 1.5}
    n_2.5: {<<: *series_25, smoothness: 2.5}

figure_1:
  examples: [collaborative_filtering, matrix_times_function, moving_points]
  final_error: 0.15
  design:
    size: 150
    rank: 3
    smoothness: 1.5
    samples: [1600, 6400, 25600, 102400, 409600, 1638400, 3276800]
    noise_sd: 0.5
    bandwidth: 0.3
    penalty_factor: 1
    weight: chebyshev
    solver: admm
    tol: 1e-4

figure_2:
  shared: {<<: *lasso, size: 150, rank: 3, replicates: 4}
  sweeps:
    pointwise:
      <<: &paper
        smoothness: 1.5
        exponent: -0.75
        margin: 0.1
        bandwidth: 1
        samples: [115200, 583200, 1843200, 4500000]  # 2 to 5 windows
      weight: chebyshev
      amplitude: -1.7
      trend: [2, 1]
    integrated:
      <<: *paper
      estimator: global
      amplitude: 0.35
      trend: [2, 3]

table_1:
  sample:
    truth: drifting_factors
    size: 150
    rank: 3
    smoothness: 1.5
    samples: 3200000
    noise_sd: 1
  fit: {degree: 1, penalty_factor: 1, solver: admm, tol: 1e-4}
  smallest_bandwidth: 0.01
  margin: 0.1

convergence:
  agreement: 1e-6
  design: {size: 8, samples: 600, degree: 1, weight: chebyshev, tol: 1e-8, iterations: 1000}

crosscheck:
  agreement: 1e-6
  design:
    size: 6
    samples: 500
    degrees: [0, 1, 2]
    weights: [legendre, chebyshev]
    tol: 1e-8
