#include "core/formats/registry.h"
#include "core/io/byte_cursor.h"
#include "core/layouts/opening.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <filesystem>

using namespace ckptview;
using namespace ckptview::test;
using namespace std::string_literals;

/// Files that are no checkpoints, and files that ask for more than they hold.
class TestRefusal : public QObject {
    Q_OBJECT

    template <class... T>
    static std::string packed(T... numbers)
    {
        std::string bytes;
        (appendLittleEndian(bytes, numbers), ...);
        return bytes;
    }

    static std::string repeated(const std::string& text, int count)
    {
        return QByteArray::fromStdString(text).repeated(count).toStdString();
    }

    /// Spelt with single quotes, since moc cannot read raw strings.
    static std::string json(std::string text)
    {
        std::ranges::replace(text, '\'', '"');
        return text;
    }

    static std::string safetensorsOf(const std::string& header, std::size_t dataBytes = 8)
    {
        return packed(std::uint64_t{header.size()}) + header + std::string(dataBytes, '\0');
    }

    static std::string npyOf(const std::string& header)
    {
        return "\x93NUMPY\1\0"s + packed(static_cast<std::uint16_t>(header.size())) + header + "12345678";
    }

    /// With one key, "k", whose type and value follow.
    static std::string ggufOf(const std::string& value)
    {
        return "GGUF" + packed(3U, 0ULL, 1ULL, 1ULL) + "k" + value;
    }

    /// The opcodes that push one meta tensor.
    static std::string pickledTensor()
    {
        return "ctorch._utils\n_rebuild_meta_tensor_no_storage\n(ctorch\nfloat32\nK\2\x85K\1\x85\x89tR";
    }

    static void addColumns()
    {
        QTest::addColumn<std::string>("bytes");
        QTest::addColumn<QString>("message");
    }

    static void row(const char* name, const std::string& bytes, const char* message)
    {
        QTest::newRow(name) << bytes << message;
    }

private slots:
    void theRefusalNamesTheCause_data()
    {
        addColumns();
        row("empty", "", "empty");
        row("zeros", std::string(5000, '\0'), "nothing but zeros");
        row("Git LFS pointer", "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 46800000\n",
            "Git LFS pointer, not the 46.8 MB");
        row("web page", "\xef\xbb\xbf\n<!DOCTYPE html><html>", "web page");
        row("server's answer", "Entry not found", "\"Entry not found\"");
        row("JSON", json("{'hidden_size': 8}"), "not a shard index");
        row("HDF5 sent as text", "\x89HDF\n\x1a\n", "HDF5");
        row("HDF5 cut short", "\x89HDF\r\n\x1a\n", "inside its superblock");
        row("HDF5 of the future", "\x89HDF\r\n\x1a\n\4" + std::string(99, '\0'),
            "version 4 of HDF5's superblock");
        row("TensorFlow Lite", contentsOf(fixture("keras/refused.tflite")), "TensorFlow Lite");
        row("frozen graph", contentsOf(fixture("keras/refused.pb")), "GraphDef");
        row("Core ML", std::string("\x08\x04\x12\0\xa2\x1f\0", 7), "Core ML");
        row("zstd", "\x28\xb5\x2f\xfd\1\2", "truncated zstd stream");
        row("tar", "weights.pt" + std::string(247, '\0') + "ustar", "tar archive");
        row("noise", "\x01\x02\x03\xfe", "01 02 03 fe");
        row("empty zip", "PK\5\6" + std::string(18, '\0'), "holds no checkpoint");
        row("encrypted MindSpore", contentsOf(fixture("mindspore/encrypted.ckpt")), "encrypted with AES-GCM");
        row("MindSpore strategy", contentsOf(fixture("mindspore/strategy.ckpt")), "parallel strategy");

        row("GGUF of the future", "GGUF" + packed(4U, 0ULL, 0ULL), "version is 4");
        row("GGUF tensor count", "GGUF" + packed(3U, 1ULL << 60, 0ULL),
            "tensor count is 1,152,921,504,606,846,976");
        row("GGUF string length", ggufOf(packed(8U, 1ULL << 40)), "1,099,511,627,776 bytes should follow");
        row("GGUF array length", ggufOf(packed(9U, 0U, 1ULL << 40)), "length of an array");
        row("GGUF value type", ggufOf(packed(13U, 0U)), "type 13");
        row("GGUF nesting", ggufOf(packed(9U) + repeated(packed(9U, 1ULL), 300)),
            "nesting of arrays is past the limit of 200");
        row("safetensors header size", packed(1ULL << 40) + json("{'a':"), "past the limit of 100,000,000");
        row("safetensors nesting", safetensorsOf(json("{'a':") + repeated("[", 5000)),
            "past the limit of 200");
        row("npy without a shape", npyOf("{'descr': '<f4', 'fortran_order': False}"), "lacks 'shape'");
        row("npy negative size", npyOf("{'descr': '<f4', 'fortran_order': False, 'shape': (-2,)}"),
            "size \"-2\"");
        row("npy rank",
            npyOf("{'descr': '<f4', 'fortran_order': True, 'shape': (" + repeated("1,", 65) + ")}"),
            "dimensions is past the limit of 64");
        row("npy product",
            npyOf("{'descr': '<f4', 'fortran_order': True, 'shape': (4294967296, 4294967296)}"), "64 bits");
        row("pickle string length", "\x80\4\x8d" + packed(1ULL << 50), "should follow");
        row("pickle empty stack", "\x80\2R.", "empty stack");
        row("pickle unknown memo", "\x80\2h\7.", "never stored");
        row("pickle out-of-band buffer", "\x80\5\x97.", "out-of-band");
        row("pickle nesting around a tensor", "\x80\2" + pickledTensor() + repeated("\x85", 300) + ".",
            "past the limit of 200");
    }
    void theRefusalNamesTheCause()
    {
        QFETCH(std::string, bytes);
        QFETCH(QString, message);
        const auto error = errorOf([&] { openBytes(bytes); });

        VERIFY_CONTAINS(error, message);
        QVERIFY(error.startsWith("input: "));
    }

    void aForgedTensorCostsOnlyItself_data()
    {
        addColumns();
        const auto forged = [](const std::string& shape, const std::string& offsets) {
            return safetensorsOf(json("{'good':{'dtype':'U8','shape':[4],'data_offsets':[0,4]},"
                                      "'bad':{'dtype':'U8','shape':")
                + shape + json(",'data_offsets':") + offsets + "}}");
        };
        row("shape against range", forged("[5]", "[4,8]"), "bad: its shape needs 5 bytes");
        row("negative size", forged("[-4]", "[4,8]"), "bad: a dimension is -4");
        row("product that wraps around", forged("[4294967296,4294967296]", "[4,8]"),
            "bad: a size does not fit");
        row("range that ends first", forged("[4]", "[8,4]"), "bad: its data_offsets");
    }
    void aForgedTensorCostsOnlyItself()
    {
        QFETCH(std::string, bytes);
        QFETCH(QString, message);
        const auto checkpoint = openBytes(bytes);

        QCOMPARE(pathsPresent(*checkpoint), QStringList{"good"});
        VERIFY_CONTAINS(complaintsOf(*checkpoint), message);
    }

    void depthAndSharingAwayFromTensorsAreHarmless_data()
    {
        QTest::addColumn<std::string>("value");
        QTest::newRow("nested 100,000 deep") << "N" + repeated("\x85", 100000);
        QTest::newRow("doubled sixty times") << "N" + repeated("2\x86", 60);
        // Both keep the last result in memo slot 3, and make the next from it.
        QTest::newRow("bytes encoded over and over")
            << "c_codecs\nencode\nq\1U\6latin1q\2U\1xq\3" + repeated("0h\1h\3h\2\x86Rq\3", 20000) + "000N";
        QTest::newRow("scales that have scales")
            << "ctorch._utils\n_rebuild_qtensor\nq\1(U\7storagectorch\nQInt8Storage\nU\1kNK\1tQq\2"
                + pickledTensor() + "q\3" + repeated("0h\1(h\2I0\n))(Nh\3h\3I0\nttRq\3", 20000) + "000N";
        QTest::newRow("a list that holds itself") << "]2a"s;
        QTest::newRow("a memo index of four billion") << "Nr\xff\xff\xff\xff"s;
    }
    void depthAndSharingAwayFromTensorsAreHarmless()
    {
        QFETCH(std::string, value);
        const auto checkpoint = openBytes("\x80\2" + value + pickledTensor() + "\x86.");

        QCOMPARE(pathsAbsent(*checkpoint, Absence::NotSaved), QStringList{"1"});
    }

    void doublingPathsToATensorStopAtALimit()
    {
        const auto checkpoint = openBytes("\x80\2" + pickledTensor() + repeated("2\x86", 60) + ".");

        VERIFY_CONTAINS(complaintsOf(*checkpoint), "limit on repeated paths");
    }

    void aValueRepeatedPastTheLimitIsNotRead()
    {
        const auto array = stridedArray(DType::Float32, {1ULL << 50}, {memorySource("1234"), 0, {0}});

        QVERIFY(array.absence() != nullptr);
        VERIFY_CONTAINS(QString::fromStdString(array.absence()->reason), "past the limit of 1,073,741,824");
    }

    void anIndexCannotLeaveItsFolder_data()
    {
        QTest::addColumn<std::string>("shard");
        QTest::newRow("parent") << "../outside.safetensors"s;
        QTest::newRow("by a detour") << "inner/../../outside.safetensors"s;
        QTest::newRow("absolute") << fixture("arrays/layers.safetensors");
    }
    void anIndexCannotLeaveItsFolder()
    {
        QFETCH(std::string, shard);
        const ScratchFolder scratch;
        scratch.write("outside.safetensors", contentsOf(fixture("arrays/layers.safetensors")));
        scratch.write("model/inner/empty", "");
        const auto checkpoint = openCheckpoint(
            scratch.write("model/index.json", json("{'weight_map': {'layer0.weight': '") + shard + "\"}}"));

        QCOMPARE(checkpoint->files().size(), 1U);
        QCOMPARE(pathsAbsent(*checkpoint, Absence::Unreadable), QStringList{"layer0.weight"});
    }

    void aDistributedIndexCannotLeaveItsFolder()
    {
        const ScratchFolder scratch;
        auto index = contentsOf(fixture("programs/two_ranks/.metadata"));
        for (const std::string rank : {"0", "1"}) {
            scratch.write(
                rank + "0.distcp", contentsOf(fixture("programs/two_ranks/__" + rank + "_0.distcp")));
            index.replace(index.find("__" + rank + "_0.distcp"), 4, "../" + rank);
        }
        const auto checkpoint = openCheckpoint(scratch.write("model/.metadata", index));

        QCOMPARE(checkpoint->files().size(), 1U);
        QCOMPARE(pathsPresent(*checkpoint), QStringList());
    }

    void anIndexThatNamesItselfEnds()
    {
        const ScratchFolder scratch;
        const auto checkpoint =
            openCheckpoint(scratch.write("index.json", json("{'weight_map': {'w': 'index.json'}}")));

        QCOMPARE(pathsAbsent(*checkpoint, Absence::Unreadable), QStringList{"w"});
    }

    void aFolderWithoutOneCheckpointSaysWhatItHolds()
    {
        const ScratchFolder scratch;
        const auto shards = scratch.copy("folders/safetensors_shards");
        std::filesystem::remove(shards + "/model.safetensors.index.json");
        scratch.write("notes/readme.txt", "nothing here");

        VERIFY_CONTAINS(errorOf([&] { openCheckpoint(shards); }), "but not their index");
        VERIFY_CONTAINS(errorOf([&] { openCheckpoint(scratch.path("notes")); }), "holds no checkpoint");
        VERIFY_CONTAINS(errorOf([&] { openCheckpoint(fixture("folders/trainer_run")); }), "2 checkpoints");
    }
};

CKPTVIEW_TEST(TestRefusal)
#include "refusal_test.moc"
