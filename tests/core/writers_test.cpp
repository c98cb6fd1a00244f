#include "core/io/text.h"
#include "core/report/writers.h"
#include "tests/support/test_support.h"

#include <QTemporaryDir>

#include <cmath>

using namespace ckptview;

class TestWriters : public QObject {
    Q_OBJECT

    std::string m_output;
    Sink m_sink = [this](std::string_view bytes) { m_output += bytes; };

    static Table twoRows()
    {
        return tableOf("rows", "Rows", {{"name", "Name"}, {"count", "Count", Unit::Count}},
            {{"层\x1b", 3698}, {"b", Blank::Unknown}});
    }

private slots:
    void roundsSizesToThreeDigits()
    {
        // 1.005 is a little less in binary, and 1.125 is an exact tie, which goes to the even digit.
        for (const auto& [bytes, text] :
            std::initializer_list<std::pair<std::uint64_t, const char*>>{{999, "999 B"}, {1000, "1.00 kB"},
                {1005, "1.00 kB"}, {1006, "1.01 kB"}, {1125, "1.12 kB"}, {9996, "10.0 kB"},
                {99'960, "100 kB"}, {999'499, "999 kB"}, {999'500, "1.00 MB"}, {UINT64_MAX, "18.4 EB"}}) {
            QCOMPARE(humanBytes(bytes), text);
        }
    }

    void init() { m_output.clear(); }

    void theLastOfVeryManyRowsSetsAColumnsWidth()
    {
        constexpr std::size_t kRows = 270'000;
        Table table{"rows", "Rows", kRows};
        table.add(
            "n", "N", Unit::Count, [](std::size_t row) { return Datum(row + 1 == kRows ? 100 : row % 2); });
        writeText(table, m_sink);

        QCOMPARE(m_output.size(), 6 * (kRows + 1));
        QVERIFY(m_output.starts_with("    N\n    0\n    1\n") && m_output.ends_with("    1\n    0\n  100\n"));
    }

    void spellsACell_data()
    {
        QTest::addColumn<Datum>("value");
        QTest::addColumn<QString>("csv");
        QTest::addColumn<QString>("json");
        QTest::newRow("quotes") << Datum("a,\"b\"\n") << "\"a,\"\"b\"\"\n\"" << "\"a,\\\"b\\\"\\n\"";
        QTest::newRow("formula") << Datum("=1+1") << "'=1+1" << "\"=1+1\"";
        QTest::newRow("formula after a tab") << Datum("\t@x") << "\"'\t@x\"" << "\"\\t@x\"";
        QTest::newRow("negative text") << Datum("-1") << "'-1" << "\"-1\"";
        QTest::newRow("negative number") << Datum(-1.5) << "-1.5" << "-1.5";
        QTest::newRow("largest integer")
            << Datum(UINT64_MAX) << "18446744073709551615" << "18446744073709551615";
        QTest::newRow("float32 in full")
            << Datum(Real{0.1F, DType::Float32}) << "0.10000000149011612" << "0.10000000149011612";
        QTest::newRow("NaN") << Datum(std::nan("")) << "nan" << "\"nan\"";
        QTest::newRow("pending") << Datum(Blank::Pending) << "" << "null";
        QTest::newRow("invalid UTF-8") << Datum("é\xff") << "é\uFFFD" << "\"é\uFFFD\"";
    }

    void spellsACell()
    {
        QFETCH(Datum, value);
        QFETCH(QString, csv);
        QFETCH(QString, json);
        const auto table = tableOf("t", "", {{"k"}}, {{value}});
        writeCsv(table, m_sink);
        QCOMPARE(QByteArray::fromStdString(m_output), ("k\r\n" + csv + "\r\n").toUtf8());
        m_output.clear();
        writeJson({}, {table}, m_sink);
        QCOMPARE(QByteArray::fromStdString(m_output).simplified().replace(" ", ""),
            (R"({"schema":1,"t":[{"k":)" + json + "}]}").toUtf8());
    }

    void textIsAlignedAndEscaped()
    {
        writeText(twoRows(), m_sink);
        QCOMPARE(
            QString::fromStdString(m_output), "  Name      Count\n  层\\x1b    3,698\n  b       unknown\n");
    }

    void savedCsvKeepsTheOrderAndIsMarkedAsUtf8()
    {
        const QTemporaryDir folder;
        saveCsvFolder(
            folder.path().toStdString(), {.title = "model.pt", .tables = {withRows(twoRows(), {1, 0})}});
        QCOMPARE(test::contentsOf(folder.filePath("rows.csv").toStdString()),
            "\uFEFFname,count\r\nb,\r\n层\x1b,3698\r\n");
        QVERIFY(contains(test::contentsOf(folder.filePath("summary.csv").toStdString()), "model.pt"));
    }
};

CKPTVIEW_TEST(TestWriters)
#include "writers_test.moc"
