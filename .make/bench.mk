# `make bench` measures everything; `make bench PARTS="tracing heaptrack" ROUNDS=5` picks parts and rounds.
# `make check-stacks` compares every stack of the workloads with libgcc's.
.PHONY: bench check-stacks

WORKLOAD_PROGRAMS = $(addprefix $(BUILD)/bench/,containers pipeline trees pool)
BENCH_PROGRAMS = $(WORKLOAD_PROGRAMS) $(addprefix $(BUILD)/bench/,coroutines arrays modules crowd evaluator \
  gate.so stalls steps many_stacks scopes scopes_disabled live_blocks linked_blocks malloc_pairs service)
# The programs under measurement are the same whatever flags memlog is built with.
BENCH_FLAGS = -O2 -g -pthread -Isrc/include

$(BUILD)/bench/%: tests/bench/workloads/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(BENCH_FLAGS) $< -o $@

$(BUILD)/bench/pool: tests/bench/workloads/pool.c
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -O1 $< -o $@

$(BUILD)/bench/%: tests/bench/shapes/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(BENCH_FLAGS) $< -lboost_context -o $@

$(BUILD)/bench/%: tests/bench/shapes/%.c
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) $< -o $@

$(BUILD)/bench/%: tests/bench/programs/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(BENCH_FLAGS) $< -lbenchmark -o $@

$(BUILD)/bench/%: tests/bench/programs/%.c src/include/memlog.h
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) $< -o $@

$(BUILD)/bench/%.so: tests/bench/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -shared -fPIC $< -o $@

$(BUILD)/bench/%_disabled: tests/bench/programs/%.c src/include/memlog.h
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -DMEMLOG_DISABLE $< -o $@

$(BUILD)/bench/%: tests/programs/tracer/%.c tests/programs/marker.h
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -fno-builtin $< -o $@

$(BUILD)/bench/service: tests/programs/keep/service.c src/include/memlog.h
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -fno-builtin $< -o $@

test-products: $(BUILD)/libmemlog-check.so

bench:
	@$(PACKAGES) install build bench
	@+$(PARALLEL_MAKE) all $(BENCH_PROGRAMS)
	@python3 -B tests/bench/run.py --build $(BUILD) $(if $(ROUNDS),--rounds $(ROUNDS)) $(PARTS)

check-stacks:
	@$(PACKAGES) install build bench
	@+$(PARALLEL_MAKE) $(BUILD)/libmemlog-check.so $(WORKLOAD_PROGRAMS)
	@python3 -B tests/bench/check_stacks.py $(BUILD)

# `make bench-allocations` prints how often the analyzer allocates for one report, as counted by the tracer.
.PHONY: bench-allocations

$(BUILD)/bench/report_allocations: $(BUILD)/obj/tests/bench/programs/report_allocations.o \
    $(BUILD)/libtest-support.a $(BUILD)/libmemlog-analysis.a
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) $^ -lbenchmark $(ANALYSIS_LIBS) -o $@

bench-allocations: $(BUILD)/bench/report_allocations $(BUILD)/libmemlog.so
	@MEMLOG_FILE=$<.log LD_PRELOAD=$(abspath $(BUILD))/libmemlog.so $< --benchmark_format=json \
	  | grep -E '"(name|allocs_per_iter)"'
