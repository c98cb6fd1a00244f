#include "core/logs/log.h"
#include "core/logs/settings_file.h"
#include "tests/support/test_support.h"

#include <cmath>

using namespace ckptview;

class TestLogs : public QObject {
    Q_OBJECT

    using Numbers = std::vector<double>;

    static Log logOf(const std::string& name, const std::string& bytes)
    {
        return readLog(name, *memorySource(bytes));
    }

    static Curve curveOf(const Log& log, const std::string& name)
    {
        const auto found = std::ranges::find(log.curves, name, &Curve::name);
        return found == log.curves.end() ? Curve() : *found;
    }

    static bool holds(const Log& log, const std::string& name, const Numbers& steps, const Numbers& values)
    {
        return curveOf(log, name).steps == steps && curveOf(log, name).values == values;
    }

    static bool hasFault(const Log& log)
    {
        return std::ranges::count(log.problems, LogProblem::Level::Fault, &LogProblem::level) > 0;
    }

    static std::string events() { return test::contentsOf(test::fixture("runs/events.out.tfevents.1")); }

    /// How many of the fixture's 16 points there are; -1 if any is wrong.
    static int rightPoints(const Log& log)
    {
        int count = 0;
        for (const auto& curve : log.curves) {
            for (std::size_t at = 0; at < curve.steps.size(); ++at, ++count) {
                const double k = curve.steps[at] / 10;
                if (curve.values[at] != (curve.name == "train/loss" ? std::exp2(-k) : k / 8)) {
                    return -1;
                }
            }
        }
        return count;
    }

private slots:
    void readsAnEventFile()
    {
        const auto log = logOf("a/events.out.tfevents.1", events());
        QVERIFY(log.problems.empty());
        QCOMPARE(rightPoints(log), 16);
        for (const auto* name : {"train/loss", "accuracy"}) {
            QCOMPARE(curveOf(log, name).steps, (Numbers{10, 20, 30, 40, 50, 60, 70, 80}));
            QCOMPARE(curveOf(log, name).source, "a/events.out.tfevents.1");
        }
    }

    void aCutEventFileGivesWhatItHasAndReadsOn()
    {
        const auto bytes = events();
        LogReader growing("events.out.tfevents.1");
        int before = 0;
        for (std::size_t length = 0; length <= bytes.size(); ++length) {
            const auto log = logOf("events.out.tfevents.1", bytes.substr(0, length));
            const int points = rightPoints(log);
            QVERIFY(!hasFault(log));
            QVERIFY(points == before || points == before + 1);
            before = points;
            growing.readOn(*memorySource(bytes.substr(0, length)));
            QVERIFY(growing.log().curves == log.curves);
        }
        QCOMPARE(before, 16);
    }

    void aFlippedByteCostsOneRecord()
    {
        const auto whole = events();
        for (std::size_t at = 0; at < whole.size(); ++at) {
            auto bytes = whole;
            bytes[at] ^= 0x10;
            const auto log = logOf("events.out.tfevents.1", bytes);
            QVERIFY(hasFault(log));
            QVERIFY(rightPoints(log) >= 15);
        }
    }

    void readsLightningsSparseCells()
    {
        const auto log = logOf("metrics.csv", "epoch,step,loss,val\n0,9,0.5,\n0,9,,0.75\n1,19,0.25,\n");
        QVERIFY(log.problems.empty() && log.curves.size() == 2);
        QVERIFY(holds(log, "loss", {9, 19}, {0.5, 0.25}));
        QVERIFY(holds(log, "val", {9}, {0.75}));
        QCOMPARE(curveOf(log, "loss").epochs, (Numbers{0, 1}));
    }

    void readsUltralyticsPaddedNames()
    {
        const auto log =
            logOf("results.csv", "  epoch,   metrics/mAP50(B)\n      1,    0.125\n      2,    5e-1\n");
        QVERIFY(holds(log, "metrics/mAP50(B)", {1, 2}, {0.125, 0.5}));
        QCOMPARE(log.curves[0].axis, StepAxis::Epoch);
    }

    void readsASpreadsheet()
    {
        const auto log =
            logOf("my.csv", "\xef\xbb\xbf\"Step\";\"loss; mean\"\r\n1;0,5\r\n\"2\";\"0,25\"\r\n");
        QVERIFY(log.problems.empty());
        QVERIFY(holds(log, "loss; mean", {1, 2}, {0.5, 0.25}));
    }

    void commasInAStepPartThousands()
    {
        const auto log = logOf("metrics.csv", "step,loss\n500,2\n\"1,000\",\"1,125\"\n\"1,200,000\",1\n");
        QVERIFY(holds(log, "loss", {500, 1000, 1200000}, {2, 1.125, 1}));
    }

    void readsJsonLines()
    {
        const auto log =
            logOf("log.jsonl", "{\"step\": 5, \"val\": {\"loss\": 2}}\n{\"step\": 6, \"lr\": NaN}\n{\"st");
        QVERIFY(!hasFault(log));
        QVERIFY(holds(log, "val/loss", {5}, {2}));
        QVERIFY(std::isnan(curveOf(log, "lr").values.at(0)));
    }

    void aBadLineIsNamedAndTheRestIsRead()
    {
        for (const auto& [name, text] : {std::pair{"metrics.csv", "step,a\n1,2\n2,oops\n3,6\n"},
                 std::pair{"metrics.csv", "step,a\r\n1,2\r\n2,4,4\r\n3,6\r\n"},
                 std::pair{"log.jsonl", "{\"step\":1,\"a\":2}\n\n{\"step\":2,\n{\"step\":3,\"a\":6}\n"}}) {
            const auto log = logOf(name, text);
            QVERIFY(holds(log, "a", {1, 3}, {2, 6}));
            QVERIFY(hasFault(log) && log.problems.size() == 1);
            QVERIFY(log.problems[0].message().starts_with(std::string(name) + ", line 3: "));
        }
    }

    void followsAGrowingOrRewrittenLog()
    {
        LogReader reader("metrics.csv");
        const auto now = [&](const char* text) {
            reader.readOn(*memorySource(text));
            return reader.log();
        };
        QVERIFY(holds(now("step,a\n1,0.50\n2,0."), "a", {1}, {0.5}));
        QVERIFY(holds(now("step,a\n1,0.50\n2,0.25\n"), "a", {1, 2}, {0.5, 0.25}));
        QVERIFY(holds(now("step,a\n1,0.75\n2,0.25\n"), "a", {1, 2}, {0.75, 0.25}));
        // Lightning writes the file again when a column is added.
        QVERIFY(holds(now("b,step,a\n,1,0.75\n,2,0.25\n4,3,\n"), "b", {3}, {4}));
        QVERIFY(holds(now("step,a\n7,1\n"), "a", {7}, {1}));
    }

    void extremeStepsStayFinite()
    {
        const auto log = logOf("metrics.csv", "epoch,step,a\n0,-1e308,1\n0,1e308,2\n1,0,3\n");
        QCOMPARE(curveOf(log, "a").values, (Numbers{1, 2, 3}));
        QVERIFY(std::ranges::all_of(log.curves[0].steps, [](double step) { return std::isfinite(step); }));
    }

    void pythonTagsAreOnlyData()
    {
        const auto file = readSettingsFile("hparams.yaml",
            *memorySource("opt: !!python/object:argparse.Namespace\n  lr: 1.0e-3\n  seed: '7'\n"
                          "betas: !!python/tuple [0.5, 2]\nact: !!python/name:torch.relu ''\n"
                          "call: !!python/object/apply:builtins.print [hello]\n"));
        QVERIFY(file.problems.empty());
        const Datum::Map expected{{"opt/lr", 0.001}, {"opt/seed", "7"}, {"betas", Datum::List{0.5, 2}},
            {"act", "torch.relu"}, {"call", Datum::List{"hello"}}};
        QVERIFY(file.values == expected);
    }

    void anAliasBombIsCutOff()
    {
        // Ten times as many values on each line: 10^13 in all.
        std::string text = "lr: 2\na: &a [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]\n";
        for (char name = 'b'; name <= 'm'; ++name) {
            text += std::string{name, ':', ' ', '&', name, ' ', '['};
            for (int copy = 0; copy < 10; ++copy) {
                text += std::string{'*', static_cast<char>(name - 1), copy < 9 ? ',' : ']'};
            }
            text += '\n';
        }
        const auto file = readSettingsFile("hparams.yaml", *memorySource(text));
        QVERIFY(memberOf(file.values, "lr") == Datum(2));
        QVERIFY(file.problems.size() == 1 && file.problems[0].cause.find("limit") != std::string::npos);

        std::string ring = "a: &a [*a";
        for (int copy = 0; copy < 200; ++copy) {
            ring += ", *a";
        }
        const auto values = readSettingsFile("hparams.yaml", *memorySource(ring + "]")).values;
        QVERIFY(memberOf(values, "a").text().size() < 1'000'000);
    }
};

CKPTVIEW_TEST(TestLogs)
#include "logs_test.moc"
