# The workload of openmp_bounds.cfg and search.cfg. The two launch bounds cap the registers, as they would in clang.
workloads = ( {
  name = "lorenz";
  ptx = "../kernels/openmp_lorenz.ptx";
  buffers = ( { name = "state"; type = "f64"; count = "16 * n"; fill = "random"; } );
  launches = ( {
    kernel = "lorenz";
    grid = [ "teams" ];
    block = [ "threads" ];
    launch_bounds = ( "max_threads", "min_teams" );
    args = ( 0, "n", "state", "steps", 0.01, "teams", "threads" );
  } );
  where = "threads <= max_threads && max_threads * min_teams <= 32 * gpu.max_warps_per_sm";
} );
