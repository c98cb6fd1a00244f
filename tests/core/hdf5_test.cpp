#include "core/analysis/findings.h"
#include "core/formats/json.h"
#include "core/io/crc.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/model/chunk_grid.h"
#include "core/numerics/scan.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QTest>

#include <map>

using namespace ckptview;
using namespace ckptview::test;

/// fixture_values_test holds the values to h5py's.
class TestHdf5 : public QObject {
    Q_OBJECT

    class TextDecoder final : public Decoder {
    public:
        explicit TextDecoder(std::string text)
            : m_text(std::move(text))
        {
        }
        std::size_t produce(std::span<std::byte> out) override
        {
            const auto count = m_text.copy(reinterpret_cast<char*>(out.data()), out.size(), m_done);
            m_done += count;
            return count;
        }

    private:
        std::string m_text;
        std::size_t m_done = 0;
    };

    /// Each row of the array is filled with its number, but for the first byte of each chunk's part, which
    /// is the chunk's column.
    static std::string chunkOf(const Shape& sides, std::uint64_t firstRow, std::uint64_t column)
    {
        std::string bytes;
        for (auto row = firstRow; row < firstRow + sides[0]; ++row) {
            bytes += static_cast<char>(column);
            bytes.append(sides[1] - 1, static_cast<char>(row));
        }
        return bytes;
    }

    static QString findingsAt(const std::string& path)
    {
        const auto survey = surveyOf(openCheckpoint(path));
        Scan scan(survey->checkpoint, {.verifyChecksums = true});
        scan.run();
        QStringList lines;
        for (const auto& finding : findingsOf(*survey, scan.results().get())) {
            lines << QString::fromStdString(finding.seen);
        }
        return lines.join('\n');
    }

private slots:
    void aPassMakesEachChunkOnce_data()
    {
        QTest::addColumn<Shape>("sides");
        QTest::newRow("small") << Shape{7, 500};
        QTest::newRow("one, past the window") << Shape{90, 100'000};
        QTest::newRow("narrow, past the window") << Shape{128, 700};
        QTest::newRow("single rows") << Shape{1, 30'000};
    }
    void aPassMakesEachChunkOnce()
    {
        QFETCH(Shape, sides);
        const Shape shape{90, 100'000};
        const auto counts = chunkCounts(shape, sides);
        std::uint64_t made = 0;
        const auto chunkAt = [&](std::uint64_t index) {
            ++made;
            return Chunk{nullptr,
                std::make_unique<TextDecoder>(
                    chunkOf(sides, index / counts[1] * sides[0], index % counts[1]))};
        };
        const auto source = chunkedSource({shape, sides, 1, chunkAt, true});
        std::string expected;
        for (std::uint64_t row = 0; row < shape[0]; ++row) {
            for (std::uint64_t column = 0; column < counts[1]; ++column) {
                expected += chunkOf({1, std::min(sides[1], shape[1] - column * sides[1])}, row, column);
            }
        }
        constexpr std::uint64_t kStepBytes = 250'007;
        for (std::uint64_t done = 0; done < expected.size(); done += kStepBytes) {
            const auto wanted = expected.substr(done, kStepBytes);
            QVERIFY(source->readString(done, wanted.size()) == wanted);
        }
        QCOMPARE(made, counts[0] * counts[1]);
        QCOMPARE(source->readString(99'990, 20), expected.substr(99'990, 20));
    }

    void aChunkOfTheWrongSizeIsDamage()
    {
        for (const std::string bytes : {"abc", "abcde"}) {
            const auto stream = [&](std::uint64_t) {
                return Chunk{nullptr, std::make_unique<TextDecoder>(bytes)};
            };
            const auto plain = [&](std::uint64_t) { return Chunk{memorySource(bytes)}; };
            QVERIFY(errorOf([&] {
                chunkedSource({{3}, {4}, 1, stream, true})->whole();
            }).contains("its 4 bytes"));
            QVERIFY(errorOf([&] { chunkedSource({{3}, {4}, 1, plain})->whole(); }).contains("its 4 bytes"));
        }
    }

    void crc32cIsTheStandardsAndJoins()
    {
        const auto crc = [](std::string_view text) {
            return crcOf(CrcKind::Castagnoli, std::as_bytes(std::span(text)));
        };
        QCOMPARE(crc("123456789"), 0xe3069283U);
        QCOMPARE(crcJoined(CrcKind::Castagnoli, crc("12"), crc("3456789"), 7), 0xe3069283U);
    }

    void weightsHaveKerasOwnOrderNamesAndRoles()
    {
        const JsonDocument records(contentsOf(fixture("keras/expected.json")));
        for (const auto record : records.root().list()) {
            const auto checkpoint = openCheckpoint(fixture("keras/" + record["file"].text()));
            std::map<std::uint32_t, const Array*> weights;
            for (const auto& tensor : checkpoint->tensors) {
                if (const auto order = tensor.array->variable->order) {
                    weights[*order] = tensor.array;
                }
            }
            const auto lineOf = [&](const Datum::List& words) {
                return QString::fromStdString(record["file"].text() + Datum(words).text());
            };
            QStringList found;
            for (const auto& [order, array] : weights) {
                const auto& name = array->variable->name;
                found << lineOf({split(name, '/').front(), lastPart(name, '/'),
                    array->declared == Declared::Buffer       ? "buffer"
                        : array->declared == Declared::Frozen ? "frozen"
                                                              : "trained",
                    TensorReader(*array).readDoubles(0, 1).front()});
            }
            QStringList wanted;
            for (const auto row : record["weights"].list()) {
                // Only a config tells whether a normalization's lone weight is its scale or its offset.
                const bool isUntold =
                    record["file"].text().starts_with("shards") && row.at(1).text() == "beta";
                wanted << lineOf({row.at(0).text(), isUntold ? "0" : row.at(1).text(), row.at(2).text(),
                    row.at(3).toDatum()});
            }
            QCOMPARE(found, wanted);
        }
    }

    void whatIsNotReadIsNamed()
    {
        const auto findings = findingsAt(fixture("hdf5/unread.h5"));
        for (const auto* feature : {"(lzf)", "external storage", "virtual storage", "compound",
                 "variable-length", "soft link to /plain", "external link into other.h5"}) {
            QVERIFY2(findings.contains(feature), feature);
        }
    }

    void aWrongFletcherSumNamesItsTensor()
    {
        const ScratchFolder scratch;
        const auto whole = openCheckpoint(fixture("hdf5/summed.h5"));
        auto bytes = contentsOf(fixture("hdf5/summed.h5"));
        bytes.at(bytes.find(valueBytesOf(whole->array(tensorIdAt(1))).substr(0, 16))) ^= 1;
        const auto findings = findingsAt(scratch.write("flipped.h5", bytes));
        QVERIFY2(findings.contains("second does not match its checksum") && !findings.contains("first"),
            qPrintable(findings));
    }

    void aLostOrLoneShardIsSaid()
    {
        const ScratchFolder scratch;
        scratch.arrange("cp $F/keras/shards/* .; rm model_00001.weights.h5");
        QVERIFY(findingsAt(scratch.path("model.weights.json")).contains("lacks model_00001.weights.h5"));
        QVERIFY(findingsAt(scratch.path("model_00000.weights.h5")).contains("open model.weights.json"));
    }
};

CKPTVIEW_TEST(TestHdf5)
#include "hdf5_test.moc"
