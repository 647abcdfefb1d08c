PG_CONFIG ?= pg_config

# These set up what they need and build in build/, so they work before PostgreSQL is installed.
TASKS = demo test test-versions test-valgrind test-packages bench fuzz lint dist deb

ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)

.PHONY: $(TASKS)
$(TASKS):
	@PG_CONFIG='$(PG_CONFIG)' test/bin/$@ $(ARGS)

else

# With "make -f", the sources lie elsewhere than the build.
ROOT := $(dir $(firstword $(MAKEFILE_LIST)))
EXTENSION = predrel
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(ROOT)predrel.control)
MODULE_big = predrel
OBJS := $(patsubst %.c,%.o,$(sort $(shell cd $(ROOT) && find src -name '*.c')))
DATA = $(patsubst $(ROOT)%,%,$(wildcard $(ROOT)sql/upgrade/predrel--*--*.sql))
DATA_built = sql/predrel--$(EXTVERSION).sql
REGRESS = $(sort $(basename $(notdir $(wildcard $(ROOT)expected/*.out))))
REGRESS_OPTS = --load-extension=predrel
PG_CPPFLAGS = -I$(ROOT)src
EXTRA_CLEAN = $(OBJS:.o=.d)

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PostgreSQL's development files are missing: install them (Debian: postgresql-server-dev-15), or set PG_CONFIG)
endif
# JIT has nothing to inline here, and bitcode would need the clang that PostgreSQL was built with.
override with_llvm = no
include $(PGXS)

# PostgreSQL may have been built with a newer gcc, whose warnings this one lacks.
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
override CFLAGS += -MMD -MP -Wno-declaration-after-statement -fno-semantic-interposition
# Otherwise the speed of the scan's loops moves by a tenth with where the linker happens to put them.
override CFLAGS += -falign-functions=64 -falign-loops=32
-include $(OBJS:.o=.d)

$(shell mkdir -p sql $(sort $(dir $(OBJS))))

$(DATA_built): $(sort $(wildcard $(ROOT)sql/install/*.sql))
	cat $^ > $@

endif
