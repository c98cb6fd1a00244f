#include "tests/support/command_line.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QJsonArray>

#include <string>

using namespace ckptview;

/// The faults are those that make_runs.py plants in the third of four epochs.
class TestRunEvents : public QObject {
    Q_OBJECT

    static QJsonValue runAt(const std::string& path) { return test::runCli({"run", path, "--json"}).json(); }

private slots:
    void namesEachFaultWhereItFirstShows_data()
    {
        QTest::addColumn<QString>("code");
        for (const auto* fault : {"diverged", "ema_stale", "frozen", "incomplete", "log_spike",
                 "schedule_reset", "stalled", "weights_reset"}) {
            QTest::addRow("faults/%s", fault) << fault;
        }
        QTest::newRow("faults/nan") << "diverged";
        QTest::newRow("sweep/optimizer_reset") << "optimizer_reset";
    }

    void namesEachFaultWhereItFirstShows()
    {
        QFETCH(QString, code);
        const auto run = runAt(test::fixture(std::string("runs/") + QTest::currentDataTag()));
        auto codes = test::fieldOf(run["events"], "code");
        codes.removeDuplicates();
        QCOMPARE(codes, QStringList{code});
        QCOMPARE(run["events"][0]["file"], "checkpoints/epoch_3.pt");
    }

    void aHealthyRunHasNoEvents()
    {
        for (const std::string name : {"healthy", "slow"}) {
            const auto result = test::runCli({"run", test::fixture("runs/sweep/" + name), "--json"});
            QCOMPARE(result.status, 0);
            QCOMPARE(result.json()["events"], QJsonArray());
            QCOMPARE(result.json()["last_good"], "checkpoints/epoch_4.pt");
        }
    }

    void givesItsEvidence()
    {
        const auto reset = runAt(test::fixture("runs/sweep/optimizer_reset"));
        QVERIFY(reset["events"][0]["message"].toString().contains("fell from 30 to 15"));
        QCOMPARE(runAt(test::fixture("runs/faults/frozen"))["events"][0]["tensors"], QJsonArray{"0.weight"});
    }

    void aHalfSavedCheckpointIsKeptAndNeverOffered()
    {
        const auto run = runAt(test::fixture("runs/faults/incomplete"));
        QCOMPARE(run["checkpoints"].toArray().size(), 4);
        QCOMPARE(run["last_good"], "checkpoints/epoch_2.pt");
    }

    void aCopyIsNoStepOfTheRun()
    {
        const test::ScratchFolder folder;
        folder.arrange("cp -r $F/runs/sweep/healthy run && cd run/checkpoints && cp epoch_2.pt best.pt && cp "
                       "epoch_4.pt last.pt");
        const auto run = runAt(folder.path("run"));
        QCOMPARE(run["events"], QJsonArray());
        QCOMPARE(test::fieldOf(run["checkpoints"], "same_as").filter("epoch"),
            (QStringList{"checkpoints/epoch_2.pt", "checkpoints/epoch_4.pt"}));
    }

    void aBadLogIsNamedAndStopsNothing()
    {
        const test::ScratchFolder folder;
        folder.arrange("cp -r $F/runs/sweep/healthy run");
        folder.write(
            "run/metrics.jsonl", "{\"step\": 1, \"norm\": 2}\n{broken\n{\"step\": 3, \"norm\": 4}\n");
        const auto run = runAt(folder.path("run"));
        QCOMPARE(test::fieldOf(run["curves"], "name"), (QStringList{"loss", "val_loss", "norm"}));
        QVERIFY(run["warnings"][0].toString().contains("metrics.jsonl, line 2"));
    }

    void countsTheUnitsThatGetNoGradient()
    {
        const auto findings = test::runCli({"check", test::fixture("runs/dead_units.pt")}).output;
        QVERIFY2(findings.contains("0.weight") && findings.contains("2 of 8"), qPrintable(findings));
    }
};

CKPTVIEW_TEST(TestRunEvents)

#include "run_events_test.moc"
