#include "core/analysis/rules.h"
#include "core/formats/registry.h"
#include "core/layouts/opening.h"
#include "tests/support/readback.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QStringEncoder>

using namespace ckptview;
using namespace ckptview::test;

/// Shard indexes and rules as editors save them and as people type them.
class TestSavedJson : public QObject {
    Q_OBJECT

    static constexpr auto kIndex = "folders/safetensors_shards/model.safetensors.index.json";

    static QString indexText() { return QString::fromStdString(contentsOf(fixture(kIndex))); }

    static QByteArray encoded(QStringConverter::Encoding encoding, bool withMark)
    {
        return QStringEncoder(encoding,
            withMark ? QStringConverter::Flag::WriteBom : QStringConverter::Flag::Default)(indexText());
    }

    static QStringList pathsWithIndex(const QByteArray& index)
    {
        const ScratchFolder scratch;
        const auto folder = scratch.copy(folderOf(kIndex));
        scratch.write(kIndex, index.toStdString());
        return pathsPresent(*openCheckpoint(folder));
    }

private slots:
    void encodingsMakeNoDifference_data()
    {
        QTest::addColumn<QByteArray>("index");
        QTest::newRow("byte-order mark") << encoded(QStringConverter::Utf8, true);
        QTest::newRow("UTF-16, little-endian") << encoded(QStringConverter::Utf16LE, true);
        QTest::newRow("UTF-16, big-endian") << encoded(QStringConverter::Utf16BE, true);
        QTest::newRow("UTF-16 without a mark") << encoded(QStringConverter::Utf16LE, false);
        QTest::newRow("Windows line ends") << indexText().replace("\n", "\r\n").toUtf8();
        QTest::newRow("blank lines around") << ("\n\n" + indexText() + "\n\n").toUtf8();
        QTest::newRow("Python's NaN") << indexText().replace("96", "NaN").toUtf8();
    }
    void encodingsMakeNoDifference()
    {
        QFETCH(QByteArray, index);
        QCOMPARE(pathsWithIndex(index),
            (QStringList{"layer0.weight", "layer1.weight", "layer2.weight", "layer3.weight"}));
    }

    void rulesKeepTheirLettersInUtf16()
    {
        const QString text =
            "{\"version\": 1,\r\n\"groups\": [{\"name\": \"Größe\", \"contains\": [\"头\"]}]}";
        const QByteArray saved =
            QStringEncoder(QStringConverter::Utf16LE, QStringConverter::Flag::WriteBom)(text);
        const auto rules = parseRules(saved.toStdString(), "rules");

        QCOMPARE(rules->groups.at(0).name, "Größe");
        QVERIFY(rules->groups.at(0).matches("头.weight"));
    }

    void aTypingErrorIsNamedWithItsLine_data()
    {
        QTest::addColumn<QString>("text");
        QTest::addColumn<QString>("line");
        QTest::addColumn<QString>("cause");
        QTest::newRow("trailing comma") << indexText().replace("96", "96,") << "line 3" << "comma";
        QTest::newRow("comment") << indexText().replace("96", "96 // bytes") << "line 3" << "comment";
        QTest::newRow("comment above") << "// exported\n" + indexText() << "line 1" << "comment";
        QTest::newRow("Markdown fence") << "```json\n" + indexText() + "```" << "line 1" << "Markdown";
        QTest::newRow("single quotes")
            << indexText().replace("\"total_size\"", "'total_size'") << "line 3" << "quotes";
    }
    void aTypingErrorIsNamedWithItsLine()
    {
        QFETCH(QString, text);
        QFETCH(QString, line);
        QFETCH(QString, cause);
        const auto error = errorOf([&] { pathsWithIndex(text.toUtf8()); });

        VERIFY_CONTAINS(error, line);
        VERIFY_CONTAINS(error, cause);
    }
};

CKPTVIEW_TEST(TestSavedJson)
#include "saved_json_test.moc"
