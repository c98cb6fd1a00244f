#include "core/formats/registry.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/numerics/scan.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <filesystem>

using namespace ckptview;
using namespace ckptview::test;

/// The files called "layers" hold layer0.weight to layer2.weight, each of 2,400 bytes.
class TestDamage : public QObject {
    Q_OBJECT

    /// Where a tensor's first values stand in the bytes of `file`.
    static std::size_t offsetOf(
        const std::string& checkpointName, const std::string& path, const std::string& file)
    {
        const auto checkpoint = openCheckpoint(fixture(checkpointName));
        return file.find(
            valueBytesOf(checkpoint->array(checkpoint->find(path).value_or(TensorId{}))).substr(0, 12));
    }

    static std::vector<Checksum> wrongChecksumsOf(const CheckpointPtr& checkpoint)
    {
        Scan scan(checkpoint, {.verifyChecksums = true});
        scan.run();
        const auto results = scan.results();
        std::vector<Checksum> wrong;
        for (const auto index : results->wrongChecksums) {
            wrong.push_back(checkpoint->checksums[index]);
        }
        return wrong;
    }

private slots:
    void aCutKeepsWhatCameBefore_data()
    {
        QTest::addColumn<std::string>("name");
        QTest::addColumn<QStringList>("lost");
        QTest::addColumn<QString>("message");
        const auto row = [](const char* name, const QStringList& lost, const char* message) {
            QTest::newRow(name) << std::string(name) << lost << message;
        };
        // The cut leaves 100 bytes of the second tensor. Without an index, the third leaves no trace.
        const QStringList both{"layer1.weight", "layer2.weight"};
        row("pytorch/layers.pt", both, "ends at least 4,700 bytes early");
        row("arrays/layers.safetensors", both, "ends 4,700 bytes early");
        row("gguf/layers.gguf", both, "ends 4,700 bytes early");
        row("arrays/layers.npz", {"layer1.weight"}, "ends at least 2,300 bytes early");
        row("mindspore/crc.ckpt", {"layer1.weight"}, "ends at least 2,300 bytes early");
        row("mindspore/sliced.ckpt", {"layer1.weight"}, "ends at least 2,300 bytes early");
    }
    void aCutKeepsWhatCameBefore()
    {
        QFETCH(std::string, name);
        const auto whole = contentsOf(fixture(name));
        const auto cut = openBytes(whole.substr(0, offsetOf(name, "layer1.weight", whole) + 100));

        QCOMPARE(pathsPresent(*cut), QStringList{"layer0.weight"});
        QTEST(pathsAbsent(*cut, Absence::Truncated), "lost");
        QFETCH(QString, message);
        VERIFY_CONTAINS(complaintsOf(*cut), message);
    }

    void aCutAtTheEndIsCounted_data()
    {
        QTest::addColumn<std::string>("name");
        QTest::addColumn<qsizetype>("survivors");
        QTest::addColumn<QString>("message");
        const auto row = [](const char* name, qsizetype survivors, const char* message) {
            QTest::newRow(name) << std::string(name) << survivors << message;
        };
        row("pytorch/layers_legacy.pt", 2, "ends 5 bytes early");
        row("arrays/version_1.npy", 0, "ends 5 bytes early");
        row("mindspore/crc.ckpt", 3, "5 bytes early");
        row("pytorch/layers.pt", 3, "ends before its closing records");
        row("pytorch/layers.pt.gz", 3, "gzip stream is truncated");
        row("old_torch/scripted.pt", 10, "ends before its closing records");
        row("programs/exported.pt2", 10, "ends before its closing records");
    }
    void aCutAtTheEndIsCounted()
    {
        QFETCH(std::string, name);
        const auto whole = contentsOf(fixture(name));
        const auto cut = openBytes(whole.substr(0, whole.size() - 5));

        QTEST(pathsPresent(*cut).size(), "survivors");
        QFETCH(QString, message);
        VERIFY_CONTAINS(complaintsOf(*cut), message);
    }

    void aCutInsideTheIndexIsRefusedAsSuch_data()
    {
        QTest::addColumn<std::string>("name");
        QTest::addColumn<int>("length");
        for (const auto& [name, length] :
            std::vector<std::pair<std::string, int>>{{"pytorch/layers.pt", 150},
                {"pytorch/layers_legacy.pt", 200}, {"arrays/layers.safetensors", 100},
                {"gguf/layers.gguf", 120}, {"arrays/version_1.npy", 40}, {"arrays/protocol_4.pkl", 300},
                {"mindspore/crc.ckpt", 26}, {"old_torch/scripted.pt", 300}, {"programs/exported.pt2", 600}}) {
            QTest::newRow(name.c_str()) << name << length;
        }
    }
    void aCutInsideTheIndexIsRefusedAsSuch()
    {
        QFETCH(std::string, name);
        QFETCH(int, length);
        VERIFY_CONTAINS(
            errorOf([&] { openBytes(contentsOf(fixture(name)).substr(0, length)); }), "truncated");
    }

    void zerosAfterAnInterruptedDownloadAreNotValues()
    {
        auto bytes = contentsOf(fixture("pytorch/layers.pt"));
        const auto written = offsetOf("pytorch/layers.pt", "layer1.weight", bytes) + 100;
        bytes = bytes.substr(0, written) + std::string(bytes.size() - written, '\0');

        QCOMPARE(pathsPresent(*openBytes(bytes)), QStringList{"layer0.weight"});
    }

    void aFlippedBitFailsOneChecksum_data()
    {
        QTest::addColumn<std::string>("name");
        QTest::addColumn<QString>("entry");
        QTest::newRow("torch zip") << std::string("pytorch/layers.pt") << "layers/data/1";
        QTest::newRow("npz") << std::string("arrays/layers.npz") << "layer1.weight.npy";
        QTest::newRow("MindSpore, whose CRC covers the file") << std::string("mindspore/crc.ckpt") << "";
    }
    void aFlippedBitFailsOneChecksum()
    {
        QFETCH(std::string, name);
        auto bytes = contentsOf(fixture(name));
        bytes[offsetOf(name, "layer1.weight", bytes) + 100] ^= 1;
        const auto wrong = wrongChecksumsOf(openBytes(bytes));

        QCOMPARE(wrong.size(), 1U);
        QTEST(QString::fromStdString(wrong.front().entry), "entry");
    }

    void aFlippedBitInARanksFileFailsItsChecksum()
    {
        const ScratchFolder scratch;
        const auto folder = scratch.copy("programs/two_ranks");
        auto bytes = contentsOf(folder + "/__0_0.distcp");
        bytes[offsetOf("programs/two_ranks", "rows", bytes)] ^= 1;
        scratch.write("programs/two_ranks/__0_0.distcp", bytes);
        const auto wrong = wrongChecksumsOf(openCheckpoint(folder));

        QCOMPARE(wrong.size(), 1U);
        QVERIFY(wrong.front().entry.starts_with("__0_0.distcp"));
    }

    void aFlippedBitInAnEntrysNameIsNoticed()
    {
        // Without this entry the values would be read in the wrong byte order.
        auto bytes = contentsOf(fixture("pytorch/big_endian.pt"));
        bytes[bytes.rfind("byteorder")] ^= 1;

        QCOMPARE(wrongChecksumsOf(openBytes(bytes)).size(), 1U);
    }

    void aMissingStorageCostsOnlyItsTensor()
    {
        const auto checkpoint = openCheckpoint(fixture("pytorch/lost_storage.pt"));

        QCOMPARE(pathsAbsent(*checkpoint, Absence::Unreadable), QStringList{"layer1.weight"});
        QCOMPARE(pathsPresent(*checkpoint), (QStringList{"layer0.weight", "layer2.weight"}));
    }

    void aMissingShardCostsOnlyItsTensors_data()
    {
        QTest::addColumn<std::string>("folder");
        QTest::addColumn<std::string>("shard");
        QTest::addColumn<QStringList>("survivors");
        const auto row = [](const std::string& folder, const std::string& shard,
                             const QStringList& survivors) {
            QTest::newRow((folder + "/" + shard).c_str()) << folder << shard << survivors;
        };
        row("folders/safetensors_shards", "model-00001-of-00002.safetensors",
            {"layer2.weight", "layer3.weight"});
        row("folders/pytorch_shards", "pytorch_model-00002-of-00002.bin", {"layer0.weight", "layer1.weight"});
        row("gguf/split", "model-00002-of-00003.gguf", {"layer0.weight", "layer2.weight"});
        row("gguf/split", "model-00001-of-00003.gguf", {"layer1.weight", "layer2.weight"});
        row("programs/two_ranks", "__1_0.distcp", {"one_row"});
    }
    void aMissingShardCostsOnlyItsTensors()
    {
        QFETCH(std::string, folder);
        QFETCH(std::string, shard);
        const ScratchFolder scratch;
        std::filesystem::remove(scratch.copy(folder) + "/" + shard);
        const auto checkpoint = openCheckpoint(scratch.path(folder));

        QTEST(pathsPresent(*checkpoint), "survivors");
        VERIFY_CONTAINS(complaintsOf(*checkpoint), QString::fromStdString(shard + " is missing"));
    }

    void aCutShardIsNamedWithItsMissingBytes_data()
    {
        QTest::addColumn<std::string>("shard");
        for (const std::string shard : {"folders/safetensors_shards/model-00002-of-00002.safetensors",
                 "gguf/split/model-00002-of-00003.gguf", "programs/two_ranks/__1_0.distcp"}) {
            QTest::newRow(shard.c_str()) << shard;
        }
    }
    void aCutShardIsNamedWithItsMissingBytes()
    {
        QFETCH(std::string, shard);
        const ScratchFolder scratch;
        const auto folder = scratch.copy(folderOf(shard));
        std::filesystem::resize_file(scratch.path(shard), contentsOf(fixture(shard)).size() - 7);

        VERIFY_CONTAINS(complaintsOf(*openCheckpoint(folder)),
            QString::fromStdString(fileNameOf(shard) + ": The file is truncated: it ends 7 bytes early"));
    }

    void aDamagedStateFileCostsOnlyItself()
    {
        const ScratchFolder scratch;
        const auto folder = scratch.copy("folders/accelerate");
        scratch.write("folders/accelerate/optimizer.bin", "");
        const auto checkpoint = openCheckpoint(folder);

        QVERIFY(pathsPresent(*checkpoint).contains("model/head.weight"));
        VERIFY_CONTAINS(complaintsOf(*checkpoint), "optimizer.bin");
    }

    void oneRanksFileStandsForItsCheckpoint()
    {
        const ScratchFolder scratch;
        const auto rank = scratch.copy("programs/two_ranks") + "/__1_0.distcp";
        QCOMPARE(pathsPresent(*openCheckpoint(rank)), (QStringList{"columns", "one_row", "rows", "whole"}));

        std::filesystem::remove(scratch.path("programs/two_ranks/.metadata"));
        VERIFY_CONTAINS(errorOf([&] { openCheckpoint(rank); }), ".metadata");
    }

    void aRenamedGgufPartSaysThatItIsOne()
    {
        const auto part = openBytes(contentsOf(fixture("gguf/split/model-00002-of-00003.gguf")));

        QCOMPARE(pathsPresent(*part), QStringList{"layer1.weight"});
        VERIFY_CONTAINS(complaintsOf(*part), "part 2 of a model in 3 files");
    }

    void garbageInAMindSporeFileKeepsWhatCameBefore()
    {
        auto bytes = contentsOf(fixture("mindspore/crc.ckpt"));
        bytes[offsetOf("mindspore/crc.ckpt", "layer0.weight", bytes) + 2400] = '\x07';
        const auto checkpoint = openBytes(bytes);

        QCOMPARE(pathsPresent(*checkpoint), QStringList{"layer0.weight"});
        VERIFY_CONTAINS(complaintsOf(*checkpoint), "any tensors after this place are lost");
    }

    void ggufTensorsThatOverlapHaveNoValues()
    {
        using namespace std::string_literals;
        auto bytes = contentsOf(fixture("gguf/layers.gguf"));
        // The second offset, 2400, becomes 2368.
        bytes[bytes.find("\x60\x09\0\0\0\0\0\0"s)] = '\x40';
        const auto checkpoint = openBytes(bytes);

        QCOMPARE(pathsPresent(*checkpoint), QStringList{"layer2.weight"});
        VERIFY_CONTAINS(complaintsOf(*checkpoint), "layer0.weight: its bytes overlap those of layer1.weight");
    }
};

CKPTVIEW_TEST(TestDamage)
#include "damage_test.moc"
