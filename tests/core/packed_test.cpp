#include "core/analysis/survey.h"
#include "core/formats/registry.h"
#include "core/io/compression.h"
#include "core/io/streamed_source.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <algorithm>
#include <atomic>
#include <thread>

using namespace ckptview;
using namespace ckptview::test;
using namespace std::string_literals;

/// Compressed files, joblib's files and tars, beyond their values.
class TestPacked : public QObject {
    Q_OBJECT

    /// Byte i is i modulo 251.
    struct Ramp final : Decoder {
        explicit Ramp(std::uint64_t sizeBytes)
            : size(sizeBytes)
        {
        }
        std::size_t produce(std::span<std::byte> out) override
        {
            out = out.first(std::min<std::uint64_t>(out.size(), size - done));
            for (auto& byte : out) {
                byte = static_cast<std::byte>(done++ % 251);
            }
            return out.size();
        }
        std::uint64_t size;
        std::uint64_t done = 0;
    };

    static std::string packedFile(const std::string& name) { return contentsOf(fixture("packed/" + name)); }

    static QString faultsOf(const std::string& bytes)
    {
        QString text;
        const auto error = errorOf([&] {
            const auto checkpoint = openBytes(bytes);
            text = complaintsOf(*checkpoint);
            for (const auto& omission : checkpoint->omissions) {
                text += QString::fromStdString(omission.message);
            }
        });
        return text + error;
    }

    static QStringList rolesIn(const Checkpoint& checkpoint)
    {
        QStringList roles;
        for (const auto& part : checkpoint.parts) {
            roles << QString::fromStdString(part.name + " " + std::string(nameOf(part.role)));
        }
        return roles;
    }

private slots:
    void aSpoiltStreamIsReported_data()
    {
        QTest::addColumn<std::string>("extension");
        // How far before the end a checksum lies.
        QTest::addColumn<int>("checksum");
        QTest::newRow("gzip") << "gz"s << 6;
        QTest::newRow("zstd") << "zst"s << 2;
        QTest::newRow("xz") << "xz"s << 11;
        QTest::newRow("bzip2") << "bz2"s << 3;
        QTest::newRow("lz4") << "lz4"s << 2;
    }
    void aSpoiltStreamIsReported()
    {
        QFETCH(std::string, extension);
        QFETCH(int, checksum);
        auto bytes = packedFile("two_frames.safetensors." + extension);

        QCOMPARE(faultsOf(bytes), "");
        VERIFY_CONTAINS(faultsOf(bytes.substr(0, bytes.size() - 1)), "stream is truncated");
        VERIFY_CONTAINS(faultsOf(bytes + "more"), "The 4 bytes after the");
        *(bytes.end() - checksum) ^= 1;
        VERIFY_CONTAINS(faultsOf(bytes), "incorrect data check");
        QCOMPARE(pathsPresent(*openBytes(bytes)), QStringList({"bias", "weight"}));
    }

    void zstdIsHeldToTheLimits()
    {
        // A frame's header with its window, then blocks that each repeat one byte 128 Ki times.
        auto bomb = "\x28\xb5\x2f\xfd\0\x38"s;
        for (int block = 0; block < 17'000; ++block) {
            bomb += "\x02\0\x10\0"s;
        }
        VERIFY_CONTAINS(faultsOf(bomb), "more than 2 GiB");
        VERIFY_CONTAINS(
            errorOf([&] { decompress(Compression::Zstd, memorySource(bomb), 1000); }), "limit of 1,000");
        VERIFY_CONTAINS(faultsOf("\x28\xb5\x2f\xfd\0\xa0\x02\0\x10\0"s), "window is past the limit");
    }

    void aStreamIsDecodedOnceForThreadsThatReadOn()
    {
        constexpr std::uint64_t kSize = 3'000'000;
        constexpr std::uint64_t kPiece = 100'000;
        std::atomic<int> starts = 0;
        const auto source = streamedSource(kSize, [&] {
            ++starts;
            return std::make_unique<Ramp>(kSize);
        });
        std::atomic<std::uint64_t> next = 0;
        std::atomic<int> wrong = 0;
        const auto readOn = [&] {
            for (auto at = next.fetch_add(kPiece); at < kSize; at = next.fetch_add(kPiece)) {
                for (const char byte : source->readString(at, kPiece)) {
                    wrong += static_cast<std::uint8_t>(byte) != at++ % 251 ? 1 : 0;
                }
            }
        };
        std::thread other(readOn);
        readOn();
        other.join();
        QCOMPARE(wrong.load(), 0);
        QCOMPARE(starts.load(), 1);

        source->readString(0, kSize / 2);
        QCOMPARE(source->readString(252, 2), "\1\2");
    }

    void aStreamOfAnotherLengthIsRefused()
    {
        const auto errorFor = [](std::uint64_t held) {
            return errorOf(
                [=] { streamedSource(100, [=] { return std::make_unique<Ramp>(held); })->whole(); });
        };
        QCOMPARE(errorFor(100), "");
        VERIFY_CONTAINS(errorFor(99), "ends after 99 of its 100 bytes");
        VERIFY_CONTAINS(errorFor(101), "goes on past its 100 bytes");
    }

    void everyMemberOfATarHasARole()
    {
        const auto nemo = openCheckpoint(fixture("packed/speech.nemo"));
        QCOMPARE(rolesIn(*nemo),
            QStringList({"speech.nemo weights", "model_weights.ckpt weights", "model_config.yaml config",
                "vocab.txt ignored"}));
        QCOMPARE(nemo->sizeOnDiskBytes(), packedFile("speech.nemo").size());
        QCOMPARE(openCheckpoint(fixture("packed/sharded.tar.gz"))->config()["model_type"].text(), "gpt2");

        const auto faults = faultsOf(packedFile("links.tar.bz2"));
        VERIFY_CONTAINS(faults, "sparse.bin (a sparse member");
        VERIFY_CONTAINS(faults, "outside.pt (a link to no file");
    }

    void aTarCountsWhatItsContentDoes()
    {
        const ScratchFolder scratch;
        for (const std::string name : {"tensorflow/saved_model", "keras/three.keras",
                 "keras/shards/model.weights.json", "jax/shards", "folders/pytorch_shards"}) {
            const auto packed = name.ends_with(".json") ? std::string(beforeLast(name, '/')) : name;
            scratch.arrange(QString::fromStdString("tar czf model.tgz -C $F " + packed));
            QCOMPARE(surveyOf(openCheckpoint(scratch.path("model.tgz")), {})->totals.parameters,
                surveyOf(openCheckpoint(fixture(name)), {})->totals.parameters);
        }
    }

    void aSpoiltTarKeepsItsEarlierMembers()
    {
        auto bytes = packedFile("speech.nemo");
        const auto last = bytes.find("./vocab.txt");
        VERIFY_CONTAINS(faultsOf(bytes.substr(0, last)), "truncated");
        VERIFY_CONTAINS(faultsOf(bytes + "more"), "after the end of the tar");
        bytes[last + 3] ^= 1;
        VERIFY_CONTAINS(faultsOf(bytes), "The rest of the tar is lost");
        QCOMPARE(pathsPresent(*openBytes(bytes)).size(), 2);
    }

    void whatHoldsNoCheckpointIsNone()
    {
        const ScratchFolder scratch;
        scratch.arrange(
            "echo text >pickle && cp pickle tensors && cp pickle storages && tar cf notes.tar pickle"
            " && gzip -k notes.tar pickle && tar cf first.pt pickle tensors storages");
        for (const std::string name : {"notes.tar", "notes.tar.gz", "pickle.gz"}) {
            QVERIFY2(!isCheckpoint(*memorySource(contentsOf(scratch.path(name)))), name.c_str());
        }
        QVERIFY(isCheckpoint(*memorySource(packedFile("sharded.tar.gz"))));
        VERIFY_CONTAINS(faultsOf(contentsOf(scratch.path("notes.tar"))), "holds no checkpoint, only pickle");
        VERIFY_CONTAINS(faultsOf(contentsOf(scratch.path("first.pt"))), "PyTorch 0.1");
    }

    void anArrayCannotHideAnImport()
    {
        const auto importsOf = [](const std::string& bytes) {
            const auto checkpoint = openBytes(bytes);
            QStringList names;
            for (const auto& import : checkpoint->imports) {
                names << QString::fromStdString(import.module + "." + import.name);
            }
            return names;
        };
        auto bytes = packedFile("unaligned.joblib");
        const auto values = valueBytesOf(openBytes(bytes)->array(tensorIdAt(0)));
        QVERIFY(!importsOf(bytes).contains("shop.order"));
        bytes.replace(bytes.find(values), 12, "cshop\norder\n");
        QVERIFY(importsOf(bytes).contains("shop.order"));
    }

    void anOldJoblibFileNamesItsMissingArray()
    {
        const ScratchFolder scratch;
        VERIFY_CONTAINS(
            complaintsOf(*openCheckpoint(scratch.write("model.pkl", packedFile("old/model.pkl")))),
            "model.pkl_01.npy is missing");
    }

    void aLoneSurrogateTakesNoCharacterWithIt()
    {
        QCOMPARE(decodeTextFile("\xff\xfe\x3d\xd8x\0\x3d\xd8\x42\xde"s), "\xef\xbf\xbdx\xf0\x9f\x99\x82");
    }
};

CKPTVIEW_TEST(TestPacked)
#include "packed_test.moc"
