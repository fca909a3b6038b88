# docs/performance.md describes the cases, and config/README.md the fields of an instance.
benchmarks:
  cases: [softimpute, admm, table_1, cvxpy, awkward, large_fixed, large_auto, scaling, cores,
          predict, answers, start_up, chores, refusals, sharded_large, sharded_path, sharded_cpu,
          sharded_cores, fit_small, fit_memory]
  softimpute:
    rscript: Rscript
    sizes: [500, 2000]
    extra_ranks: [0, 2, 6, 14]
  admm:
    instances:
      - {rows: 500, cols: 500, samples: 5000, degree: 1}
      - {rows: 500, cols: 500, samples: 5000, degree: 2}
      - {rows: 500, cols: 500, samples: 50000, degree: 1}
      - {rows: 500, cols: 500, samples: 50000, degree: 2}
      - {rows: 150, cols: 150, samples: 4500, degree: 1}
      - {rows: 1000, cols: 1000, samples: 200000, degree: 1}
  table_1:
    other_strengths: [0.65]
  cvxpy:
    instance: {rows: 30, cols: 30, samples: 2000, rank: 3}
    solvers: [SCS, CLARABEL]
  awkward:
    instances:
      tall: {rows: 20000, cols: 40, samples: 200000}
      wide: {rows: 40, cols: 20000, samples: 200000}
      heavy rows: {rows: 700, cols: 700, samples: 100000, skew: 6}
      high rank: {rows: 400, cols: 400, samples: 80000, rank: 60}
      tiny penalty: {rows: 250, cols: 250, samples: 12000, strength: 0.01}
      offset of a million: {rows: 400, cols: 400, samples: 40000, offset: 1000000}
      gap 1e-6: {rows: 400, cols: 400, samples: 40000, tol: 1.0e-6}
      gap 1e-9: {rows: 400, cols: 400, samples: 40000, tol: 1.0e-9}
      tiny matrix: {rows: 3, cols: 2, samples: 100, rank: 1}
  large_fixed:
    instance: &large {rows: 50000, cols: 10000, samples: 20000000, rank: 10}
    threads: 2
  large_auto:
    instance: *large
    threads: 2
  scaling:
    instance: {rows: 400, cols: 250, samples: 50000, times: 40}
    # For method unfoldings (tensor completion), whose table must fit in a dense array.
    dense_instance: {rows: 100, cols: 70, samples: 20000, times: 40}
    tasks: [read-csv, read-parquet, predict, fixed, local-polynomial, kernel, unfoldings, auto]
  cores:
    instance: {rows: 600, cols: 400, samples: 200000, times: 40}
    methods: [local-polynomial, auto]
  predict:
    instance: {rows: 2000, cols: 1000, samples: 400000}
    queries: 4000000
  answers:
    instance: {rows: 60, cols: 40, samples: 20000, times: 40}
  chores:
    instance: {rows: 600, cols: 400, samples: 500000}
    study_target: crosscheck
  refusals:
    instance: {rows: 30000, cols: 20000, samples: 300000, rank: 1, strength: 20}
    spare_gigabytes: 2
  sharded_large:
    instance: {rows: 2000, cols: 1000, samples: 100000000}
    shard_rows: 4000000
    cores: 2
  sharded_path:
    instance: {rows: 2000, cols: 1000, samples: 20000000}
    cores: 2
  sharded_cpu:
    instance: &sharded {rows: 2000, cols: 1000, samples: 2000000}
    method: local-polynomial
    max_ratio: 1.5
  sharded_cores:
    instance: *sharded
  fit_small:
    instance: {rows: 60, cols: 40, samples: 5000}
    method: auto
    max_ratio: 2
  fit_memory:
    instance: {rows: 600, cols: 400, samples: 500000}
    shard_rows: 250000
    methods: [auto, kernel, local-polynomial, unfoldings]
