#include "core/formats/json.h"
#include "core/formats/registry.h"
#include "core/io/inflate.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/numerics/scan.h"
#include "tests/support/test_support.h"

#include <cmath>

using namespace ckptview;
using namespace ckptview::test;

/// Holds every reader to what the library that wrote a file reads back from it.
class TestFixtureValues : public QObject {
    Q_OBJECT

    std::map<std::string, JsonDocument> m_families;

    static QString shown(std::string_view text) { return QString::fromStdString(std::string(text)); }

    /// Integers to the last digit; other numbers as the float64 that they are exactly.
    static QString spelt(const Datum& datum)
    {
        if (const auto* real = datum.get<Real>()) {
            return std::isnan(real->value) ? "nan" : QString::number(real->value + 0.0, 'g', 17);
        }
        return datum.get<bool>() != nullptr ? QString::number(int{*datum.get<bool>()}) : shown(datum.text());
    }

    static Datum::List numbersOf(const Array& array)
    {
        Datum::List numbers;
        for (const auto& value : TensorReader(array).readData(0, array.elements)) {
            const auto parts =
                value.get<Datum::List>() != nullptr ? *value.get<Datum::List>() : Datum::List{value};
            numbers.insert(numbers.end(), parts.begin(), parts.end());
        }
        return numbers;
    }

    static Value valueAt(Value value, std::string_view path)
    {
        for (const auto key : split(path, '/')) {
            const auto members = value.members();
            const auto found = std::ranges::find(members, key, &Member::key);
            value = found == members.end() ? Value() : found->value;
        }
        return value;
    }

    /// One line for a tensor, so that a mismatch shows all that is known of it.
    static QString lineOf(const Checkpoint& checkpoint, const Tensor& tensor, Value expected)
    {
        const auto& array = *tensor.array;
        QStringList words{shown(tensor.path), shown(array.dtypeName()), shown(shapeText(array.shape))};
        words << (tensor.tiedTo == kNoTensor ? "" : shown(checkpoint.tensors[tensor.tiedTo].path));
        words << (!expected["declared"]
                ? ""
                : QStringList{"neither", "parameter", "buffer"}[static_cast<int>(array.declared)]);
        if (array.absence() != nullptr) {
            return words.join(' ')
                + (array.isDamaged() ? " " + shown(array.absence()->reason) : " no values");
        }
        std::vector<double> wide;
        for (const auto& number : numbersOf(array)) {
            if (wide.size() < expected["values"].size() || !expected["crc32"]) {
                words << spelt(number);
            }
            const auto value = spelt(number).toDouble();
            wide.push_back(std::isnan(value) ? std::nan("") : value);
        }
        if (expected["crc32"]) {
            words << QString::number(crc32Of(std::as_bytes(std::span(wide))));
        }
        return words.join(' ');
    }

    static QString lineOf(Value expected)
    {
        QStringList words{shown(expected["path"].text()), shown(expected["dtype"].text()),
            shown(shapeText(expected["shape"].asShape("shape"))), shown(expected["tied_to"].text()),
            shown(expected["declared"].text())};
        if (!expected["values"].isSequence()) {
            words << "no values";
        }
        for (const auto number : expected["values"].list()) {
            words << spelt(number.toDatum());
        }
        if (expected["crc32"]) {
            words << shown(expected["crc32"].label());
        }
        return words.join(' ');
    }

    void addRows()
    {
        QTest::addColumn<std::string>("path");
        QTest::addColumn<Value>("expected");
        for (const auto& [family, document] : m_families) {
            for (const auto record : document.root().list()) {
                const auto name = family + "/" + record["file"].text();
                QTest::newRow(name.c_str()) << fixture(name) << record;
            }
        }
    }

private slots:
    void initTestCase()
    {
        for (const std::string family : {"pytorch", "old_torch", "programs", "arrays", "gguf", "folders",
                 "mindspore", "hdf5", "keras", "tensorflow", "jax", "old_jax", "packed"}) {
            m_families.try_emplace(family, contentsOf(fixture(family + "/expected.json")));
        }
    }

    void tensorsAreTheLibrarys_data() { addRows(); }
    void tensorsAreTheLibrarys()
    {
        QFETCH(std::string, path);
        QFETCH(Value, expected);
        const auto checkpoint = openCheckpoint(path);

        QCOMPARE(shown(checkpoint->format->name), shown(expected["format"].text()));
        std::size_t position = 0;
        for (const auto tensor : expected["tensors"].list()) {
            const auto id = expected["ordered"].isTrue()
                ? tensorIdAt(position++)
                : checkpoint->find(tensor["path"].text()).value_or(kNoTensor);
            QVERIFY2(id < checkpoint->tensorCount(), tensor["path"].text().c_str());
            QCOMPARE(lineOf(*checkpoint, checkpoint->tensors[id], tensor), lineOf(tensor));
        }
        QCOMPARE(checkpoint->tensors.size(), expected["tensors"].size());
    }

    void plainValuesAreTheLibrarys_data() { addRows(); }
    void plainValuesAreTheLibrarys()
    {
        QFETCH(std::string, path);
        QFETCH(Value, expected);
        const auto checkpoint = openCheckpoint(path);

        QStringList found;
        QStringList wanted;
        for (const auto& [key, value] : expected["settings"].members()) {
            found << shown(key) + ": " + spelt(valueAt(checkpoint->root(), key).toDatum());
            wanted << shown(key) + ": " + spelt(value.toDatum());
        }
        for (const auto& [key, value] : expected["metadata"].members()) {
            found << shown(key) + ": " + spelt(checkpoint->metadataValue(key));
            wanted << shown(key) + ": " + spelt(value.toDatum());
        }
        QCOMPARE(found, wanted);
    }

    void soundFilesShowNoDamage_data() { addRows(); }
    void soundFilesShowNoDamage()
    {
        QFETCH(std::string, path);
        const auto checkpoint = openCheckpoint(path);
        Scan scan(checkpoint, {.verifyChecksums = true});
        scan.run();

        QVERIFY2(checkpoint->damage.empty(),
            checkpoint->damage.empty() ? "" : checkpoint->damage.front().message.c_str());
        QCOMPARE(shown(joined(checkpoint->warnings, " ")), "");
        QVERIFY(scan.results()->wrongChecksums.empty());
    }
};

CKPTVIEW_TEST(TestFixtureValues)
#include "fixture_values_test.moc"
