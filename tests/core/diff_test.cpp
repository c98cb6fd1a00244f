#include "core/analysis/compare/diff.h"
#include "core/analysis/compare/pairing.h"
#include "core/analysis/compare/verdict.h"
#include "core/io/text.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

using namespace ckptview;

class TestDiff : public QObject {
    Q_OBJECT

    static DiffPtr diffOf(const QString& a, const QString& b, const DiffOptions& options = {})
    {
        Comparison comparison(test::madeSurvey(a), test::madeSurvey(b), options);
        comparison.run();
        return comparison.results();
    }

    static QString statusesOf(const DiffPtr& diff)
    {
        return test::spaced(diff->rows, [](const PairResult& row) {
            return std::string(nameOf(row.status))
                + (row.hint == Hint::Transposed     ? "+transposed"
                        : row.hint == Hint::Renamed ? "+renamed"
                                                    : "");
        });
    }

private slots:
    void pairsNames_data()
    {
        QTest::addColumn<QString>("a");
        QTest::addColumn<QString>("b");
        QTest::addColumn<QString>("pairs");
        QTest::newRow("any order") << "a.w b.w c.w" << "b.w new.w a.w" << "0:2 1:0 -:1 2:-";
        QTest::newRow("wrappers inside")
            << "enc._orig_mod.l._checkpoint_wrapped_module.w" << "_fsdp_wrapped_module.enc.l.w" << "0:0";
        QTest::newRow("wrappers that collide") << "module.a.w a.module.w" << "a.w" << "0:- 1:- -:0";
        QTest::newRow("a prefix on one side") << "model.a.w model.b.w loss.w" << "a.w b.w" << "0:0 1:1 2:-";
        QTest::newRow("two prefixes fit") << "student.a.w teacher.a.w" << "a.w" << "0:- 1:- -:0";
        QTest::newRow("a stray suffix match") << "a.w b.w head.fc.w" << "a.w b.w fc.w" << "0:0 1:1 -:2 2:-";
        QTest::newRow("MindSpore") << "n.weight n.running_var" << "n.moving_variance n.gamma" << "0:1 1:0";
        QTest::newRow("PEFT") << "q.weight" << "base_model.model.q.base_layer.weight" << "0:0";
        QTest::newRow("mapped") << "old.1.w" << "new_1.w" << "0:0";
    }

    void pairsNames()
    {
        QFETCH(QString, a);
        QFETCH(QString, b);
        const auto namesOf = [](const QString& text) {
            std::vector<std::string> names;
            for (const auto& name : text.split(' ')) {
                names.push_back(name.toStdString());
            }
            return names;
        };
        const auto pairing = pairNames(namesOf(a), namesOf(b), {Renaming(R"(^old\.(\d)=new_\1)")}, true);
        const auto place = [](std::size_t index) { return index == kUnpaired ? "-" : std::to_string(index); };
        QTEST(test::spaced(
                  pairing.pairs, [&](const NamePair& pair) { return place(pair.a) + ":" + place(pair.b); }),
            "pairs");
    }

    void givesEachPairItsStatus_data()
    {
        QTest::addColumn<QString>("a");
        QTest::addColumn<QString>("b");
        QTest::addColumn<QString>("status");
        QTest::newRow("NaN equals NaN") << "@3 = nan inf 0" << "@3 = nan inf -0" << "identical";
        QTest::newRow("whatever the dtypes") << "@3 int64" << "@3 bfloat16" << "identical";
        QTest::newRow("empty") << "@0x2" << "@0x2" << "identical";
        QTest::newRow("B is rounded") << "@5000 = 0.1 nan 7" << "@5000 float16 = 0.1 nan 7" << "rounded";
        QTest::newRow("A is rounded") << "@2 float8_e4m3fn = 0.1" << "@2 float64 = 0.1" << "rounded";
        QTest::newRow("truncated, not rounded") << "@1 = 1.007" << "@1 bfloat16 = 1" << "changed";
        QTest::newRow("an overflow is no rounding") << "@1 = 1e6" << "@1 float16 = inf" << "changed";
        QTest::newRow("nor is a cast to integers") << "@1 = 1.25" << "@1 int32 = 1" << "changed";
        QTest::newRow("opposite infinities") << "@1 = inf" << "@1 = -inf" << "changed";
        QTest::newRow("other shape") << "@2x3" << "@3x2" << "shape";
        QTest::newRow("transposed") << "@2x3" << "@3x2 = 1 4 2 5 3 6" << "shape+transposed";
        QTest::newRow("square and transposed") << "@2x2" << "@2x2 = 1 3 2 4" << "changed+transposed";
        QTest::newRow("lost") << "@2" << "@2 lost" << "unreadable";
    }

    void givesEachPairItsStatus()
    {
        QFETCH(QString, a);
        QFETCH(QString, b);
        QFETCH(QString, status);
        const auto diff = diffOf("{'w': '" + a + "'}", "{'w': '" + b + "'}");
        QCOMPARE(statusesOf(diff), status);
        QCOMPARE(diff->hasDifferences(), status != "identical" && status != "rounded");
    }

    void toleranceIsRelativeToAAndNeverExcusesNan()
    {
        const DiffOptions options{.atol = 0.5, .rtol = 0.25};
        QCOMPARE(statusesOf(diffOf("{'a': '@1 = 4', 'b': '@1 = 2.5', 'c': '@2 = 1'}",
                     "{'a': '@1 = 2.5', 'b': '@1 = 4', 'c': '@2 = 1 nan'}", options)),
            "close changed changed");
    }

    void measuresWhereBothAreFinite()
    {
        const auto diff =
            diffOf("{'a': '@3 = 3 4 9', 'z': '@1 = 0'}", "{'a': '@3 = 4 3 nan', 'z': '@1 = 1'}");
        const auto moved = diff->rows[0].difference.value_or(Difference());
        QVERIFY(moved.maxAbs() == 1 && diff->rows[0].nonFiniteA == 0U && diff->rows[0].nonFiniteB == 1U);
        QCOMPARE(moved.relativeL2().value_or(0), std::sqrt(2) / 5);
        QCOMPARE(moved.cosine().value_or(0), 24.0 / 25);
        QVERIFY(diff->rows[1].difference && !diff->rows[1].difference.value_or(moved).relativeL2());
    }

    void pointsOutARenamedTensorAndWhatLoadingWouldSay()
    {
        const auto diff = diffOf("{'k.w': '@2', 'old.w': '@40', 'old.b': '@2 = 7'}",
            "{'k.w': '@3', 'new.w': '@40', 'new.b': '@2 = 8'}");
        QCOMPARE(statusesOf(diff), "shape only_b+renamed only_b only_a+renamed only_a");
        QCOMPARE(diff->rows[3].otherRow, 1U);
        const auto advice = loadStateDictAdvice(*diff);
        QVERIFY(contains(advice, "2 missing keys (old.w") && contains(advice, "2 unexpected keys (new.w"));
        QVERIFY(contains(advice, "1 mismatched size (k.w: [3] for [2])"));
    }

    void verdictSaysWhereTheWeightsMoved()
    {
        const QString file =
            "{'body.w': '@2', 'body.n.running_mean': '@2 = %1', 'neck.w': '@2', 'head.w': '@2 = %1'}";
        QCOMPARE(verdictOf(*diffOf(file.arg(1), file.arg(1))), "All 4 tensors are identical.");
        const auto verdict = verdictOf(*diffOf(file.arg(1), file.arg(2)));
        for (const auto* part : {"2 of 4 tensors changed", "all under head",
                 "in body the weights are identical but", "neck is identical"}) {
            QVERIFY2(contains(verdict, part), verdict.c_str());
        }
    }

    void settingsAndOptimizerStateDoNotMakeADifferenceUnlessAsked()
    {
        const QString file =
            "{'model': {'a.w': '@2'}, 'epoch': %1, 'best': NaN, %2 'opt': {'state': {'0': "
            "{'exp_avg': '@2 = %1'}}, 'param_groups': [{'params': [0], 'lr': 0.%1, 'betas': [0.9, 0.99]}]}}";
        const auto a = file.arg("1", "");
        const auto b = file.arg("2", "'note': 'new',");
        const auto diff = diffOf(a, b);
        QVERIFY(!diff->hasDifferences());
        QCOMPARE(test::spaced(diff->plan->settings,
                     [](const SettingChange& change) { return change.key + "=" + change.b.text(); }),
            "epoch=2 opt/param_groups/0/lr=0.2 note=new");
        QCOMPARE(statusesOf(diffOf(a, b, {.all = true})), "identical changed");
    }
};

CKPTVIEW_TEST(TestDiff)
#include "diff_test.moc"
