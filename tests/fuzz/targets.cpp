// The libFuzzer targets. FUZZ_TARGET names one, and FUZZ_FOLDER a folder for its seeds and scratch files.

#include "core/analysis/survey.h"
#include "core/formats/compressed_file.h"
#include "core/formats/gguf_reader.h"
#include "core/formats/hdf5/hdf5_reader.h"
#include "core/formats/jax/flax_reader.h"
#include "core/formats/json.h"
#include "core/formats/mindspore_reader.h"
#include "core/formats/npy_reader.h"
#include "core/formats/onnx/onnx_reader.h"
#include "core/formats/registry.h"
#include "core/formats/safetensors_reader.h"
#include "core/formats/shard_index.h"
#include "core/formats/torch/distributed_reader.h"
#include "core/formats/torch/legacy_reader.h"
#include "core/formats/torch/torch_pickle.h"
#include "core/formats/zip_formats.h"
#include "core/io/compression.h"
#include "core/io/error.h"
#include "core/io/file_source.h"
#include "core/io/tar_index.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "tests/fuzz/bundle_targets.h"
#include "tests/fuzz/listing_targets.h"
#include "tests/fuzz/log_targets.h"
#include "tests/fuzz/protocol_targets.h"
#include "tests/support/exercise.h"

#include <fmt/format.h>

#include <array>
#include <filesystem>
#include <fstream>

namespace {

using namespace ckptview;
namespace fs = std::filesystem;

const fs::path kFixtures = CKPTVIEW_SOURCE_DIR "/tests/fixtures/files";
constexpr std::uint64_t kLargestSeedBytes = 32'000;

fs::path workFolder;

void write(const fs::path& path, const std::string& bytes)
{
    std::ofstream(path, std::ios::binary) << bytes;
}

void openInMemory(const SourcePtr& bytes)
{
    test::exercise(openCheckpoint(bytes, "input"));
}

/// Cut before its directory, a zip is read by walking its local headers.
void openZipBothWays(const SourcePtr& bytes)
{
    const auto directory = bytes->whole().find("PK\x01\x02");
    openInMemory(
        directory != std::string::npos && bytes->size() % 2 == 0 ? sliceOf(bytes, 0, directory) : bytes);
}

/// An index needs the files that it names beside it.
void openAmongShards(const SourcePtr& bytes)
{
    const auto path = workFolder / "shards" / "input";
    write(path, bytes->whole());
    test::exercise(openCheckpoint(path));
}

/// Only a tar that is a file has its configs read, and its members listed.
void openAsFile(const SourcePtr& bytes)
{
    write(workFolder / "input", bytes->whole());
    test::exercise(openCheckpoint(workFolder / "input"));
}

bool isJoblib(const ByteSource& bytes)
{
    return isPlainPickle(bytes) && contains(bytes.whole(), "joblib");
}

bool isOfARank(const ByteSource& bytes)
{
    const auto content = isPlainPickle(bytes) ? bytes.whole() : "";
    return contains(content, "DTensor") || contains(content, "ds_version");
}

/// The pickle stands for one of the files of a job. Its storages are missing, but its shapes are joined.
void openAmongRanks(const SourcePtr& bytes)
{
    const auto content = bytes->whole();
    const auto* name = contains(content, "DTensor") ? "fsdp_tp/model_world_size_4_rank_0.pt"
        : contains(content, "param_shapes") ? "zero3/global_step2/zero_pp_rank_0_mp_rank_00_model_states.pt"
                                            : "zero2/global_step2/zero_pp_rank_0_mp_rank_00_optim_states.pt";
    const auto path = workFolder / "ranks" / name;
    write(path, content);
    test::exercise(openCheckpoint(path.parent_path()));
}

bool isJsonObject(const ByteSource& bytes)
{
    return trimmed(decodeTextFile(bytes.head(64))).starts_with('{');
}

void openJson(const SourcePtr& bytes)
{
    if (isShardIndex(*bytes)) {
        openAmongShards(bytes);
    } else {
        JsonDocument(bytes->whole()).root().toDatum().text();
        static const auto model = openCheckpoint(kFixtures / "pytorch/module.pt");
        surveyOf(model, {.rules = parseRules(bytes->whole(), "input")});
    }
}

struct Target {
    std::string_view name;
    /// Picks the seeds among the fixtures, and keeps the corpus to the one parser.
    bool (*accepts)(const ByteSource&);
    void (*open)(const SourcePtr&) = openInMemory;
    /// In place of the fixtures, for a format that no bytes announce.
    std::vector<std::string> (*seeds)() = nullptr;
};

bool isAnything(const ByteSource& /*bytes*/)
{
    return true;
}

constexpr auto kTargets = std::to_array<Target>({
    {"pickle", isPlainPickle},
    {"zip", isZip, openZipBothWays},
    {"legacy", isTorchLegacy},
    {"distributed", isTorchDistributed, openAmongShards},
    {"ranks", isOfARank, openAmongRanks},
    {"safetensors", isSafetensors},
    {"mindspore", isMindSpore},
    {"onnx", isOnnx},
    {"gguf", isGguf},
    {"npy", isNpy},
    {"compressed", isCompressed},
    {"tar", isTar, openAsFile},
    {"joblib", isJoblib},
    {"hdf5", isHdf5},
    {"flax", isFlax},
    {"tensorflow", isAnything, fuzz::openFolderOfFiles, fuzz::tensorFlowSeeds},
    {"orbax", isAnything, fuzz::openFolderOfFiles, fuzz::orbaxSeeds},
    {"listings", isAnything, fuzz::openListing, fuzz::listingSeeds},
    {"ssh", isAnything, fuzz::openStream, fuzz::streamSeeds},
    {"json", isJsonObject, openJson},
    {"events", isAnything, fuzz::openEvents, fuzz::eventSeeds},
    {"csv", isAnything, fuzz::openCsv, fuzz::csvSeeds},
    {"jsonl", isAnything, fuzz::openJsonLines, fuzz::jsonLinesSeeds},
    {"yaml", isAnything, fuzz::openSettings, fuzz::settingsSeeds},
});

const Target* target = nullptr;

/// The fixtures, and what the zips and compressed files among them hold.
void writeSeeds()
{
    fs::create_directories(workFolder / "corpus");
    const auto offer = [](const ByteSource& bytes) {
        if (bytes.size() <= kLargestSeedBytes && target->accepts(bytes)) {
            const auto content = bytes.whole();
            write(
                workFolder / "corpus" / fmt::format("seed-{:x}", std::hash<std::string>()(content)), content);
        }
    };
    if (target->seeds != nullptr) {
        std::ranges::for_each(target->seeds(), [&](const std::string& seed) { offer(*memorySource(seed)); });
        return;
    }
    for (const auto& folder : {kFixtures, fs::path(CKPTVIEW_SOURCE_DIR "/resources/rules")}) {
        for (const auto& entry : fs::recursive_directory_iterator(folder)) {
            if (!entry.is_regular_file() || entry.path().filename() == "expected.json") {
                continue;
            }
            const auto file = FileSource::open(entry.path());
            offer(*file);
            if (const auto compression =
                    contains(entry.path().string(), "/packed/") ? compressionOf(*file) : std::nullopt) {
                offer(*unpack(*compression, file).bytes);
            }
            if (const auto zip = isZip(*file) ? ZipIndex::fromDirectory(file) : std::nullopt) {
                std::ranges::for_each(zip->entries(), [&](const ZipEntry& member) { offer(*member.bytes); });
            }
        }
    }
}

} // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/)
{
    // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
    const char* name = std::getenv("FUZZ_TARGET");
    const char* folder = std::getenv("FUZZ_FOLDER");
    target = std::ranges::find(kTargets, std::string_view(name != nullptr ? name : ""), &Target::name);
    if (target == kTargets.end() || folder == nullptr) {
        std::ranges::for_each(kTargets, [](const Target& each) { fmt::print("{}\n", each.name); });
        std::exit(name == nullptr ? 0 : 2);
    }
    // NOLINTEND(concurrency-mt-unsafe)
    workFolder = folder;
    writeSeeds();
    for (const auto* shards :
        {"folders/safetensors_shards", "folders/pytorch_shards", "programs/two_ranks"}) {
        fs::copy(kFixtures / shards, workFolder / "shards",
            fs::copy_options::recursive | fs::copy_options::overwrite_existing);
    }
    fs::copy(kFixtures / "ranks", workFolder / "ranks",
        fs::copy_options::recursive | fs::copy_options::overwrite_existing);
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size)
{
    const auto bytes = memorySource({reinterpret_cast<const char*>(data), size});
    if (!target->accepts(*bytes)) {
        return -1;
    }
    try {
        target->open(bytes);
    } catch (const Error&) {
        // Ignored: a refusal is right; any other exception is a fault.
    }
    return 0;
}
