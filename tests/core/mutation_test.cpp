#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/numerics/scan.h"
#include "tests/support/exercise.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <filesystem>
#include <random>

using namespace ckptview;
using namespace ckptview::test;

/// Spoils every fixture at seeded places. CKPTVIEW_MUTATIONS asks for more than the usual few.
class TestMutation : public QObject {
    Q_OBJECT

    const int m_rounds = std::max(8, qEnvironmentVariableIntValue("CKPTVIEW_MUTATIONS"));

    /// Most files of these families differ from the others in meaning alone, and would only take time.
    static bool repeatsAnEarlierKind(const std::string& file)
    {
        if (std::ranges::any_of(
                std::array{"jax/run/", "jax/items/", "jax/nnx/", "jax/processes/", "jax/zarr3/", "jax/raw/",
                    "tensorflow/run/ckpt-1", "tensorflow/run/ckpt-2", "/_sharding", "/array_metadatas/",
                    "keras_layers/text", "keras_layers/spectral", "keras_layers/facts"},
                [&](const char* piece) { return contains(file, piece); })) {
            return true;
        }
        if (file.starts_with("ranks/")) {
            return std::ranges::none_of(
                std::array{"zero2/global_step2/mp_", "zero2/global_step2/zero_pp_rank_0",
                    "zero3/global_step2/zero_pp_rank_0", "zero3/global_step2/bf16_zero_pp_rank_2",
                    "fsdp/optim_world_size_3_rank_1", "fsdp_tp/model_world_size_4_rank_0", "shard-00001",
                    "shard-00003", "model_rank1", "mp_rank_00_000"},
                [&](const char* piece) { return contains(file, piece); });
        }
        return isOneOf(split(file, '/').front(),
                   {"accumulation", "averages", "converted", "layouts", "meaning", "mindspore_meaning",
                       "released", "tied_heads"})
            && std::ranges::none_of(
                std::array{"/fsdp/", "/adapters/", ".zip", "/hidden_", "/quantized_", "/crc."},
                [&](const char* piece) { return contains(file, piece); });
    }

    /// A file in a checkpoint's folder is opened through the folder.
    static void addFixtures()
    {
        QTest::addColumn<std::string>("file");
        QTest::addColumn<std::string>("opened");
        const auto root = fixture("");
        for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
            const auto file = entry.path().generic_string().substr(root.size());
            if (!entry.is_regular_file() || entry.is_symlink() || file.ends_with("expected.json")
                || entry.file_size() == 0 || repeatsAnEarlierKind(file)) {
                continue;
            }
            const auto parts = split(file, '/');
            const auto depth = contains(file, "/checkpoint-") ? 3 : 2;
            const std::vector<std::string> unit(
                parts.begin(), parts.begin() + std::min<std::ptrdiff_t>(depth, std::ssize(parts)));
            QTest::newRow(file.c_str()) << file << joined(unit, "/");
        }
    }

    /// Null if it is refused. A refusal must name the file; any other exception fails the test.
    static CheckpointPtr openOrRefuse(const std::string& path)
    {
        try {
            return openCheckpoint(path);
        } catch (const Error& error) {
            if (!std::string_view(error.what()).starts_with(path + ": ")) {
                throw;
            }
            return nullptr;
        }
    }

    /// Orbax's index does not give the size of a chunk's own file, so a cut one shows only when it is read.
    static bool failsOnReading(const Checkpoint& checkpoint, const Tensor& tensor)
    {
        return checkpoint.format->name == "orbax" && tensor.array->absence() == nullptr
            && !errorOf([&] { valueBytesOf(*tensor.array); }).isEmpty();
    }

    /// The path of a tensor that both have, but with other values; "" if there is none.
    static QString changedTensor(const Checkpoint& whole, const Checkpoint& spoilt)
    {
        for (const auto& tensor : spoilt.tensors) {
            const auto id = whole.find(tensor.path);
            if (failsOnReading(spoilt, tensor)) {
                continue;
            }
            if (id && tensor.array->absence() == nullptr
                && (tensor.array->shape != whole.array(*id).shape
                    || valueBytesOf(*tensor.array) != valueBytesOf(whole.array(*id)))) {
                return QString::fromStdString("/" + tensor.path);
            }
        }
        return {};
    }

    static std::mt19937 seededBy(const std::string& name)
    {
        std::seed_seq seed(name.begin(), name.end());
        return std::mt19937(seed);
    }

    /// Flips one bit in the first `reach` bytes, and says which.
    static QString flipBit(std::string& bytes, std::size_t reach, std::mt19937& random)
    {
        const auto offset = random() % std::min(bytes.size(), reach);
        const auto bit = random() % 8;
        bytes[offset] = static_cast<char>(bytes[offset] ^ (1 << bit));
        return QString("bit %1 of byte %2").arg(bit).arg(offset);
    }

private slots:
    void whatSurvivesACutIsUnchanged_data() { addFixtures(); }
    void whatSurvivesACutIsUnchanged()
    {
        QFETCH(std::string, file);
        QFETCH(std::string, opened);
        const ScratchFolder scratch;
        const auto path = scratch.copy(opened);
        const auto whole = openOrRefuse(fixture(opened));
        const auto bytes = contentsOf(fixture(file));
        auto random = seededBy(file);

        for (int round = 0; round < m_rounds; ++round) {
            const auto length = random() % bytes.size();
            scratch.write(file, bytes.substr(0, length));
            const auto cut = openOrRefuse(path);
            // MindSpore has no index, so a cut between two records leaves a sound, shorter file.
            if (!cut || !whole || (cut->format->name == "mindspore" && cut->damage.empty())) {
                continue;
            }
            exercise(cut);
            const auto place = QString(", when cut at %1").arg(length);
            QVERIFY2(changedTensor(*whole, *cut).isEmpty(), qPrintable(changedTensor(*whole, *cut) + place));
            const auto fails = [&](const Tensor& tensor) { return failsOnReading(*cut, tensor); };
            QVERIFY2(pathsPresent(*cut) == pathsPresent(*whole) || !complaintsOf(*cut).isEmpty()
                    || std::ranges::any_of(cut->tensors, fails),
                qPrintable("the loss goes unreported" + place));
        }
    }

    void aFlippedBitIsRefusedOrRead_data() { addFixtures(); }
    void aFlippedBitIsRefusedOrRead()
    {
        QFETCH(std::string, file);
        QFETCH(std::string, opened);
        const ScratchFolder scratch;
        const auto path = scratch.copy(opened);
        auto random = seededBy(file);

        for (int round = 0; round < 2 * m_rounds; ++round) {
            auto bytes = contentsOf(fixture(file));
            // Every other flip falls near the start, where most formats keep their index.
            const auto place = flipBit(bytes, round % 2 == 0 ? 600 : bytes.size(), random);
            scratch.write(file, bytes);
            const auto fault = errorOf([&] {
                if (const auto checkpoint = openOrRefuse(path)) {
                    exercise(checkpoint);
                }
            });
            QVERIFY2(fault.isEmpty(), qPrintable(place + ": " + fault));
        }
    }

    void underAChecksumNoFlipChangesAValueUnnoticed_data()
    {
        QTest::addColumn<std::string>("file");
        for (const std::string file : {"pytorch/big_endian.pt", "pytorch/deflated.pt", "pytorch/layers.pt.gz",
                 "arrays/deflated.npz", "old_torch/frozen.pt", "programs/exported_tied.pt2",
                 "mindspore/crc.ckpt", "hdf5/summed.h5", "keras/three.keras"}) {
            QTest::newRow(file.c_str()) << file;
        }
    }
    void underAChecksumNoFlipChangesAValueUnnoticed()
    {
        QFETCH(std::string, file);
        const ScratchFolder scratch;
        const auto whole = openCheckpoint(fixture(file));
        auto random = seededBy(file);

        for (int round = 0; round < 10 * m_rounds; ++round) {
            auto bytes = contentsOf(fixture(file));
            const auto place = flipBit(bytes, bytes.size(), random);
            const auto flipped = openOrRefuse(scratch.write(file, bytes));
            if (!flipped || !complaintsOf(*flipped).isEmpty()) {
                continue;
            }
            Scan scan(flipped, {.verifyChecksums = true});
            scan.run();
            QVERIFY2(!scan.results()->wrongChecksums.empty() || changedTensor(*whole, *flipped).isEmpty(),
                qPrintable(place));
        }
    }
};

CKPTVIEW_TEST(TestMutation)
#include "mutation_test.moc"
