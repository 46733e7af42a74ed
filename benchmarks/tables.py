"""The CPU time of an upload to `/v1/tally`, relative to parsing the same file with pyarrow.csv on one thread."""

import gzip
import io
import time

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.timing import Client, print_table, run_single_core_server

_LONG = {"layout": "long", "observation_column": "plot", "feature_column": "species", "value_column": "count"}
_WIDE = {"layout": "observations_in_rows"}
_REPEAT_COUNT = 3


def write_csv(columns, quoting="none"):
    file = io.BytesIO()
    file.write(",".join(columns).encode() + b"\n")
    pa.csv.write_csv(pa.table(columns), file, pa.csv.WriteOptions(include_header=False, quoting_style=quoting))
    return file.getvalue()


def make_long_table(generator, row_count, quoting="none"):
    plots = generator.integers(5000, size=row_count)
    species = generator.zipf(1.2, row_count) % 50_000
    names = {"plot": np.char.add("plot_", plots.astype(str)), "species": np.char.add("species_", species.astype(str))}
    return write_csv(names | {"count": generator.integers(1, 50, row_count)}, quoting)


def make_wide_table(cells):
    names = {"sample": np.char.add("s", np.arange(len(cells)).astype(str))}
    return write_csv(names | {f"f{index}": column for index, column in enumerate(cells.T)})


def make_vcf(generator, site_count, sample_count):
    """Return a gzipped VCF of diploid genotypes, with allele frequencies from a beta distribution."""
    samples = "\t".join(f"s{index}" for index in range(sample_count))
    file = io.BytesIO()
    with gzip.open(file, "wb", compresslevel=1) as stream:
        stream.write(
            f"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{samples}\n".encode()
        )
        genotypes = np.tile(np.frombuffer(b"\t0/0", np.uint8), sample_count)
        for position, frequency in enumerate(generator.beta(0.3, 3, site_count), start=1):
            genotypes[1::2] = ord("0") + (generator.random(2 * sample_count) < frequency)
            stream.write(b"1\t%d\t.\tA\tG\t50\tPASS\t.\tGT%b\n" % (position, genotypes.tobytes()))
    return file.getvalue()


def convert_to_parquet(content):
    file = io.BytesIO()
    pa.parquet.write_table(pa.csv.read_csv(pa.BufferReader(content)), file)
    return file.getvalue()


def parse_csv(content):
    pa.csv.read_csv(pa.BufferReader(content), pa.csv.ReadOptions(use_threads=False))


def parse_gzipped_csv(content):
    stream = pa.CompressedInputStream(pa.BufferReader(content), "gzip")
    pa.csv.read_csv(stream, pa.csv.ReadOptions(use_threads=False))


def parse_vcf(content):
    stream = pa.CompressedInputStream(pa.BufferReader(content), "gzip")
    pa.csv.read_csv(stream, pa.csv.ReadOptions(use_threads=False, skip_rows=1), pa.csv.ParseOptions(delimiter="\t"))


def iterate_cases():
    """Yield each case's name, target ratio, file, form fields and reference parser."""
    generator = np.random.default_rng(0)
    records = make_long_table(generator, 10**6)
    yield "long: a million rows", 12, records, _LONG, parse_csv
    yield "the same, gzipped", None, gzip.compress(records, 1), _LONG, parse_gzipped_csv
    yield "the same, as Parquet (÷ its CSV)", None, convert_to_parquet(records), _LONG, lambda _: parse_csv(records)
    yield "the same, with quoted names", None, make_long_table(generator, 10**6, "needed"), _LONG, parse_csv
    floats = generator.random((20_000, 64))
    yield "wide: 20,000 × 64 floats", 3.5, make_wide_table(floats), _WIDE, parse_csv
    rounded = generator.gamma(1, 9, (20_000, 64)).round(3)
    yield "the same, to three decimals", 3.5, make_wide_table(rounded), _WIDE, parse_csv
    for shape in ((100_000, 200), (100, 20_000)):
        content = make_wide_table(generator.poisson(0.1, shape))
        yield f"wide: {shape[0]:,} × {shape[1]:,} sparse counts", None, content, _WIDE, parse_csv
    yield "gzipped VCF: 100,000 sites × 500 samples", 4, make_vcf(generator, 100_000, 500), {}, parse_vcf
    yield "gzipped VCF: 200,000 sites × 10 samples", None, make_vcf(generator, 200_000, 10), {}, parse_vcf


def measure_seconds(clock, function):
    start = clock()
    function()
    return clock() - start


def measure_case(server, name, target, content, fields, parse):
    request = httpx.Request("POST", server.url, data=fields, files={"file": content})
    body, client = request.read(), Client(server)
    candidates = (
        (time.process_time, lambda: parse(content)),
        (server.get_cpu_seconds, lambda: client.send_request("/v1/tally", body, dict(request.headers))),
    )
    # The two alternate, so that other load on the machine slows both alike.
    times = [[measure_seconds(*candidate) for candidate in candidates] for _ in range(_REPEAT_COUNT)]
    reference_seconds, upload_seconds = np.min(times, axis=0).tolist()
    return name, len(content) / 1e6, upload_seconds / reference_seconds, target


def main():
    with run_single_core_server() as server:
        header = ["table", "MB", "upload ÷ pyarrow.csv", "target"]
        print_table("Tables", header, (measure_case(server, *case) for case in iterate_cases()))
