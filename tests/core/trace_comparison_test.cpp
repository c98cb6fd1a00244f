#include "core/analysis/compare/verdict.h"
#include "core/formats/registry.h"
#include "core/layouts/opening.h"
#include "tests/support/test_support.h"

#include <QRegularExpression>

using namespace ckptview;

/// The traces are of one network in torch, and of three ports of it to MindSpore.
class TestTraceComparison : public QObject {
    Q_OBJECT

    static SurveyPtr open(const QString& name)
    {
        return surveyOf(openCheckpoint(test::fixture("traces/" + name.toStdString() + ".safetensors")), {});
    }

    static DiffPtr compare(const QString& a, const QString& b, DiffOptions options = {})
    {
        Comparison comparison(open(a), open(b), std::move(options));
        comparison.run();
        return comparison.results();
    }

    static QString firstDivergentOf(const Diff& diff)
    {
        const auto row = diff.firstDivergent();
        return row ? QString::fromStdString(diff.plan->pairs[*row].name) : QString();
    }

private slots:
    void opensInOrderOfExecution()
    {
        const auto survey = open("torch");
        const auto& names = survey->model().names;
        QCOMPARE(names.front(), "model:input");
        QCOMPARE(names.at(10), "features.1:input");
        QCOMPARE(names.back(), "model:output[embedding]");
    }

    void aFaithfulPortAgrees()
    {
        for (const auto& diff : {compare("torch", "good"), compare("good", "torch")}) {
            QCOMPARE(firstDivergentOf(*diff), "");
            QVERIFY(!diff->hasDifferences());
        }
    }

    void namesThePlantedFault_data()
    {
        QTest::addColumn<QString>("port");
        QTest::addColumn<QString>("record");
        QTest::addColumn<QString>("verdict");
        QTest::newRow("in a layer") << "wrong_epsilon" << "features.1:output"
                                    << "first divergent layer is features\\.1 ";
        QTest::newRow("between layers")
            << "wrong_activation" << "refine:input" << "between embed .* and refine ";
    }

    void namesThePlantedFault()
    {
        QFETCH(QString, port);
        QFETCH(QString, verdict);
        for (const auto& diff : {compare("torch", port), compare(port, "torch")}) {
            QTEST(firstDivergentOf(*diff), "record");
            QVERIFY(diff->hasDifferences());
            const auto text = QString::fromStdString(verdictOf(*diff));
            QVERIFY2(text.contains(QRegularExpression(verdict)), qPrintable(text));
        }
    }

    void givenTolerancesReplaceTheUsualOnes()
    {
        // By NumPy, the wrong epsilon moves no value by more than 0.0015, and the two
        // frameworks' convolutions differ by 2e-7.
        QCOMPARE(firstDivergentOf(*compare("torch", "wrong_epsilon", {.atol = 0.01})), "");
        QCOMPARE(firstDivergentOf(*compare("torch", "good", {.atol = 0})), "features.0:output");
    }
};

CKPTVIEW_TEST(TestTraceComparison)
#include "trace_comparison_test.moc"
