# shellcheck shell=bash
# Throwaway servers. They run from a private copy of PostgreSQL's installation, so that neither an
# existing cluster nor an installed predrel is touched. Source this from the top of the repository.

PG_CONFIG=${PG_CONFIG:-pg_config}

extension_version() {
    sed -n "s/^default_version = '\(.*\)'/\1/p" predrel.control
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs the Debian packages that are missing. Elsewhere, it says what they are.
need_packages() {
    local package missing=()
    command -v apt-get >/dev/null || { echo "This needs what Debian calls: $*" >&2; return 0; }
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    # apt refuses to run twice at once, and .ci/run has two targets going.
    as_root flock -o Makefile apt-get update -qq
    as_root flock -o Makefile env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_npm_packages FOLDER PACKAGE...: fetches them into build/npm/FOLDER/node_modules, unless it has done so before.
need_npm_packages() {
    local folder=build/npm/$1
    mkdir -p "$folder"
    (
        flock 9
        [ "$(cat "$folder/fetched" 2>/dev/null)" != "${*:2}" ] || exit 0
        echo "Fetching ${*:2} with npm" >&2
        npm install --prefix "$folder" --no-save --no-package-lock --no-audit --no-fund --ignore-scripts \
            --loglevel=error "${@:2}" >/dev/null && echo "${*:2}" >"$folder/fetched"
    ) 9>"$folder.lock"
}

has_postgres() {
    command -v gcc >/dev/null && [ -x "$("$PG_CONFIG" --bindir 2>/dev/null)/postgres" ] &&
        [ -f "$("$PG_CONFIG" --includedir-server 2>/dev/null)/postgres.h" ]
}

need_postgres() {
    local newest
    if ! has_postgres && [ "$PG_CONFIG" = pg_config ] && command -v apt-get >/dev/null; then
        compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || need_packages postgresql
        newest=$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | cut -d/ -f5 | sort -n | tail -n 1)
        need_packages gcc libc6-dev "postgresql-server-dev-$newest"
        PG_CONFIG=/usr/lib/postgresql/$newest/bin/pg_config
    fi
    has_postgres || {
        echo "Install gcc and PostgreSQL 15 or later, with its server headers and contrib modules." >&2
        echo "If its pg_config is not on the PATH, set PG_CONFIG." >&2
        exit 1
    }
    PG_CONFIG=$("$PG_CONFIG" --bindir)/pg_config
    PG_MAJOR=$("$PG_CONFIG" --version | sed 's/^[^0-9]*\([0-9]*\).*/\1/')
    [ "$PG_MAJOR" -ge 15 ] || {
        echo "predrel needs PostgreSQL 15 or later; $PG_CONFIG is for $PG_MAJOR." >&2
        echo "PostgreSQL's own apt repository has newer ones. Install one, then set PG_CONFIG." >&2
        exit 1
    }
}

# PostgreSQL refuses to run as root.
as_server() {
    if [ "$(id -u)" = 0 ]; then
        (cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
    else
        "$@"
    fi
}

# Builds in a copy of the sources, so that builds for several versions can stand side by side.
build_extension() {
    export BUILD=${BUILD:-build/pg$PG_MAJOR}
    mkdir -p "$BUILD"
    find "$BUILD" \( -name '*.[ch]' -o -path '*/sql/install/*' \) -type f -delete
    find Makefile predrel.control src sql -type f \( ! -name '*.[od]' ! -path 'sql/predrel--*' \) | tar --format=posix -cf - -T - | tar -xf - -C "$BUILD"
    # conda-forge's headers ask for this one, which glibc has merged into locale.h.
    touch -d 2000-01-01 "$BUILD/xlocale.h"
    make -s -C "$BUILD" -j "$(nproc)" PG_CONFIG="$PG_CONFIG" CC=gcc COPT="-Werror ${COPT:-}"
}

# Makes $SCRATCH, with PostgreSQL's programs in $PG_BIN, but without predrel.
copy_postgres() {
    local directory
    SCRATCH=${SCRATCH:-$(mktemp -d /tmp/predrel.XXXXXX)}
    PG_BIN=$SCRATCH/install$("$PG_CONFIG" --bindir)
    mkdir -p "$PG_BIN"
    # The programs find the other files relative to their own real path.
    cp "$("$PG_CONFIG" --bindir)"/{postgres,initdb,pg_*,psql,pgbench,vacuumdb} "$PG_BIN"
    for directory in "$("$PG_CONFIG" --pkglibdir)" "$("$PG_CONFIG" --sharedir)"; do
        mkdir -p "$SCRATCH/install$directory"
        cp -Rsn "$directory"/* "$SCRATCH/install$directory"
    done
    find "$SCRATCH/install" -name 'predrel*' -type l -delete
    [ "$(id -u)" != 0 ] || chown -R -h nobody "$SCRATCH"
    export PG_BIN SCRATCH PATH=$PG_BIN:$PATH
}

install_extension() {
    local root=$SCRATCH/install
    if [[ $("$PG_BIN/pg_config" --sharedir) != "$root"* ]]; then
        echo "This PostgreSQL cannot run from a copy, so predrel goes into $("$PG_CONFIG" --pkglibdir)." >&2
        root=
    fi
    # For the upgrade test. They come first, so that the built script replaces the frozen one of its version.
    install -m 644 test/upgrade/*/predrel--*.sql "$root$("$PG_CONFIG" --sharedir)/extension"
    (umask 022 && make -s -C "$BUILD" PG_CONFIG="$PG_CONFIG" CC=gcc DESTDIR="$root" install >/dev/null)
}

# start_server NAME [PG_CTL_OPTION...]: its data and its socket are in $SCRATCH/NAME.
start_server() {
    local data=$SCRATCH/$1
    if [ ! -d "$data" ]; then
        as_server "$PG_BIN/initdb" -D "$data" -U postgres -A trust -E UTF8 --no-locale --no-sync >/dev/null
        printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$data'" 'port = 5432' 'fsync = off' "timezone = 'UTC'" \
            'wal_level = logical' 'max_prepared_transactions = 4' 'max_worker_processes = 16' \
            'wal_retrieve_retry_interval = 100' >>"$data/postgresql.conf"
    fi
    as_server "$PG_BIN/pg_ctl" -D "$data" -l "$data/log" -s -w -t 300 "${@:2}" start
}

stop_server() {
    as_server "$PG_BIN/pg_ctl" -D "$SCRATCH/$1" -s -w -m "${2:-fast}" stop
}

remove_servers() {
    local file
    for file in "$SCRATCH"/*/postmaster.pid; do
        [ ! -f "$file" ] || stop_server "$(basename "$(dirname "$file")")" immediate || true
    done
    rm -rf "$SCRATCH"
}

connect_to() {
    unset PGSERVICE PGHOSTADDR PGOPTIONS PGTZ PGDATESTYLE
    export PGHOST=$SCRATCH/$1 PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
}

# Starts the server "main" with what build_extension has built. All servers go when the shell ends.
start_built_server() {
    SCRATCH=$(mktemp -d /tmp/predrel.XXXXXX)
    trap remove_servers EXIT
    copy_postgres
    # Where predrel is installed in place, two shells must not do so at once.
    (flock 9 && install_extension) 9<"$BUILD"
    start_server main
    connect_to main
}

start_throwaway_server() {
    need_postgres
    build_extension
    start_built_server
}

# Debian's Python is the one that sees Debian's packages.
run_python() {
    local python=python3
    python3 -c 'import psycopg2' 2>/dev/null || python=/usr/bin/python3
    PYTHONPATH=test PG_CONFIG=$PG_CONFIG "$python" "$@"
}
