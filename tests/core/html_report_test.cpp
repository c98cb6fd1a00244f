#include "core/report/html_report.h"
#include "tests/support/command_line.h"
#include "tests/support/test_support.h"

#include <QXmlStreamReader>

#include <cmath>

using namespace ckptview;

namespace {

/// The page's body, read by a strict parser.
struct ParsedPage {
    QString error;
    QString text;
    QMap<QString, QList<QXmlStreamAttributes>> elements;

    explicit ParsedPage(const Report& report)
    {
        const auto html = QByteArray::fromStdString(toHtml(report));
        auto body = html.mid(html.indexOf("<body>"));
        QXmlStreamReader reader(body.replace("<details open>", "<details>").replace("</html>", ""));
        while (!reader.atEnd()) {
            if (reader.readNext() == QXmlStreamReader::StartElement) {
                elements[reader.name().toString()] << reader.attributes();
            }
            text += reader.text();
        }
        error = reader.hasError() ? reader.errorString() : "";
    }
};

} // namespace

class TestHtmlReport : public QObject {
    Q_OBJECT

private slots:
    void keepsNamesAsText_data()
    {
        QTest::addColumn<QByteArray>("name");
        QTest::addColumn<QString>("shown");
        QTest::newRow("an element") << QByteArray("<b>x</b>") << "<b>x</b>";
        QTest::newRow("a quote") << QByteArray("\"><b>&amp;") << "\"><b>&amp;";
        QTest::newRow("broken UTF-8") << QByteArray("x\xff<b>") << "x\uFFFD<b>";
    }

    void keepsNamesAsText()
    {
        QFETCH(QByteArray, name);
        QFETCH(QString, shown);
        const auto text = name.toStdString();
        const Report report{text, {{text, text, text}}, {text, text},
            {tableOf("t", text, {{"k", text}}, {{text}})}, {{text, {text}, {text}, {1}, false, 0, text}},
            {{text, {text}, {1}, false, 0, text}}};

        const ParsedPage page(report);

        QCOMPARE(page.error, "");
        QVERIFY(!page.elements.contains("b"));
        QVERIFY(page.text.contains(shown));
        QCOMPARE(page.elements["svg"].at(0).value("aria-label").toString(), shown);
        QVERIFY(toHtml(report).find("<b>") == std::string::npos);
    }

    void plotsValuesInProportionAndLeavesGaps()
    {
        const ParsedPage page({.lineCharts = {{"loss", {"a", "b", "c", "d"}, {1, 10, NAN, 100}, true}}});

        const auto points = page.elements["circle"];
        QCOMPARE(points.size(), 3);
        const auto height = [&](int i) { return points[i].value("cy").toDouble(); };
        QVERIFY(height(0) > height(2));
        QCOMPARE(height(1), (height(0) + height(2)) / 2);
        const auto curve = page.elements["path"].last().value("d").toString();
        QCOMPARE(curve.count('M'), 2);
        QCOMPARE(page.elements["table"].size(), 1);
    }

    void saysWhereALongTableIsCut()
    {
        Table table{"rows", "Rows", 6000};
        table.add("n", "N", Unit::Count, [](std::size_t row) { return Datum(row); });
        const ParsedPage page({.tables = {table}});
        QCOMPARE(page.elements["td"].size(), 5000);
        QVERIFY(page.text.contains("first 5,000 of 6,000 rows"));
    }
    void showsTheScheduleAndAdamsUpdate()
    {
        const auto pageOf = [](const char* command) {
            return test::runCli({command, "--html", test::fixture("training/checkpoint-13")}).output;
        };
        const auto checked = pageOf("check");
        QVERIFY(checked.contains("aria-label=\"Learning rate\"") && checked.contains("Saved here"));
        QVERIFY(checked.contains("<h2>Adam's update</h2>") && checked.contains("Adam's update by parameter"));
        // That one reads no values.
        const auto indexed = pageOf("info");
        QVERIFY(indexed.contains("Saved here") && !indexed.contains("Adam's update"));
    }
};

CKPTVIEW_TEST(TestHtmlReport)
#include "html_report_test.moc"
