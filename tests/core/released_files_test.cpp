#include "tests/support/command_line.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_support.h"

#include <QDateTime>
#include <QDir>
#include <QJsonArray>
#include <QJsonDocument>

using namespace ckptview::test;

/// What a release stored must open whole. tests/fixtures/make_released.py has that release write it.
class TestReleasedFiles : public QObject {
    Q_OBJECT

    static std::string released(const std::string& name) { return fixture("released/1.0.0/" + name); }

    static QJsonObject objectIn(const std::string& path)
    {
        return QJsonDocument::fromJson(QByteArray::fromStdString(contentsOf(path))).object();
    }

    /// "a:1 b:2", for the rows' values under two keys.
    static QString pairsIn(const QJsonValue& rows, const char* first, const char* second)
    {
        QStringList pairs;
        for (const auto& each : rows.toArray()) {
            const auto row = each.toObject();
            pairs << row.value(first).toString() + ":" + row.value(second).toVariant().toString();
        }
        return pairs.join(' ');
    }

private slots:
    void groupRulesKeepTheirMeaning()
    {
        const auto info =
            runCli({"info", fixture("analysis/run/last.pt"), "--rules", released("rules.json"), "--json"});
        QCOMPARE(info.errors, "");
        // Linear(3, 2), BatchNorm1d(2) and Linear(2, 2), in which a rule makes the first bias a buffer.
        const auto file = info.json().value("files").toArray().at(0);
        QCOMPARE(pairsIn(file["groups"], "name", "elements"), "Norm:9 Last weight:4 Other:10");
        QCOMPARE(pairsIn(file["cross_cuts"], "name", "elements"), "Biases:6");
        QCOMPARE(file["model"]["parameters"].toInt(), 16);
    }

    void graphFileBuildsTheModelThatItCameFrom_data()
    {
        QTest::addColumn<int>("nodes");
        for (const std::string name : {"cnn", "branches"}) {
            QTest::newRow(name.c_str())
                << static_cast<int>(objectIn(released(name + ".graph.json")).value("nodes").toArray().size());
        }
    }

    void graphFileBuildsTheModelThatItCameFrom()
    {
        QFETCH(int, nodes);
        const ScratchFolder folder;
        const std::string name = QTest::currentDataTag();
        const auto original = fixture("onnx/" + name + ".onnx");
        const auto rebuilt = folder.path("out.onnx");

        const auto built =
            runCli({"onnx-build", released(name + ".graph.json"), rebuilt, "--weights", original, "--json"});

        QCOMPARE(built.errors, "");
        QVERIFY(nodes > 0 && built.json().value("warnings").toArray().isEmpty());
        const auto graph = runCli({"onnx-graph", rebuilt}).json();
        QCOMPARE(graph["nodes"].toArray().size(), nodes);
        QCOMPARE(graph, runCli({"onnx-graph", original}).json());
        QCOMPARE(runCli({"diff", original, rebuilt}).status, 0);
    }

    void traceKeepsItsOrderRolesAndValues()
    {
        const auto trace = released("trace.safetensors");
        QCOMPARE(pairsIn(runCli({"tensors", trace, "--json"}).json().value("tensors"), "path", "role"),
            "model:input:other 0.weight:parameter 0:input:other 0:output:other 1:input:other "
            "1:output:other model:output:other");
        // [3, 4] times [1, -2].
        QCOMPARE(runCli({"values", trace, "0:output", "--json"}).json().value("values"), QJsonArray{-5});
        const auto file = runCli({"info", trace, "--json"}).json().value("files").toArray().at(0);
        QCOMPARE(file["warnings"], QJsonArray());
    }

    /// An entry may be used or measured again, but never half read.
    void runCacheChangesNoFigure()
    {
        const ScratchFolder folder;
        const auto run = folder.copy("analysis/run");
        for (const auto& entry : QDir(QString::fromStdString(released("runs"))).entryInfoList(QDir::Files)) {
            // The release names an entry by the hash of its checkpoint's path, and keys it by paths and
            // times.
            const auto text = QString::fromStdString(contentsOf(entry.filePath().toStdString()))
                                  .replace("/tmp/released-run", QString::fromStdString(run));
            QFile checkpoint(text.section('|', 1).section(".pt", 0, 0) + ".pt");
            QVERIFY(checkpoint.open(QFile::ReadWrite));
            QVERIFY(checkpoint.setFileTime(
                QDateTime::fromSecsSinceEpoch(1'700'000'000), QFile::FileModificationTime));
            const auto hash = std::hash<std::string>()(checkpoint.fileName().toStdString());
            folder.write(QString("cache/ckptview/runs/%1.json").arg(hash, 16, 16, QChar('0')).toStdString(),
                text.toStdString());
        }

        const auto cached = runCli({"run", run, "--json"}, [&](QProcess& process) {
            auto variables = QProcessEnvironment::systemEnvironment();
            variables.insert("XDG_CACHE_HOME", folder.path("cache").c_str());
            process.setProcessEnvironment(variables);
        });

        QCOMPARE(cached.errors, "");
        QCOMPARE(cached.output, runCli({"run", run, "--json", "--no-cache"}).output);
        const auto figures = objectIn(run + "/figures.json");
        const auto rows = cached.json().value("checkpoints").toArray();
        QCOMPARE(rows.size(), 3);
        for (const QJsonValue row : rows) {
            QCOMPARE(row["weight_l2"].toDouble(), figures[row["file"].toString()]["weight_l2"].toDouble());
        }
    }
};

CKPTVIEW_TEST(TestReleasedFiles)
#include "released_files_test.moc"
