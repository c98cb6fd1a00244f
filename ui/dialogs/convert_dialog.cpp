#include "ui/dialogs/convert_dialog.h"

#include "core/analysis/adapter_merge.h"
#include "core/analysis/traffic.h"
#include "core/formats/format_table.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/report/conversion_report.h"
#include "ui/look.h"
#include "ui/saving.h"
#include "ui/widgets/table_view.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDir>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QStandardPaths>

namespace ckptview::ui {
namespace {

/// Beside the input; for one on a server, among the downloads.
QDir outputFolderFor(const Checkpoint& checkpoint)
{
    if (!hasScheme(checkpoint.path)) {
        return {fromPath(folderOf(absolutePath(checkpoint.path)))};
    }
    const QDir downloads(QStandardPaths::writableLocation(QStandardPaths::DownloadLocation));
    return downloads.exists() ? downloads : QDir::home();
}

QString suggestedOutputFor(const Checkpoint& checkpoint, Target target)
{
    const auto path = absolutePath(checkpoint.path);
    const QFileInfo input(fromPath(fileNameOf(path)));
    const bool isOfFolder = hasScheme(path)
        ? std::ranges::none_of(checkpoint.parts, [&](const Part& part) { return part.location.path == path; })
        : isFolder(path);
    const auto stem =
        outputFolderFor(checkpoint).filePath(isOfFolder ? input.fileName() : input.completeBaseName());
    const auto extension = qs(infoOf(target).extensions.front());
    return stem + (QFileInfo::exists(stem + extension) ? "-converted" : "") + extension;
}

/// A few of them, each on a line of bearable length.
QString sentenceLines(const std::vector<std::string>& sentences)
{
    constexpr std::size_t kMostLines = 5;
    QStringList lines;
    for (std::size_t i = 0; i < std::min(sentences.size(), kMostLines); ++i) {
        lines << oneLine(sentences[i]);
    }
    if (sentences.size() > kMostLines) {
        lines << QString("… and %1 more").arg(sentences.size() - kMostLines);
    }
    return lines.join('\n');
}

/// The way out, in this dialog's terms.
std::string withField(const std::string& text, Remedy remedy)
{
    switch (remedy) {
    case Remedy::SkipDamaged: return text + "; “Skip damaged tensors” converts those that are whole";
    case Remedy::ChooseDType: return text + "; “Cast to” float32 keeps every value";
    case Remedy::Exclude: return text + "; “Except” leaves tensors out";
    case Remedy::Rename: return text + "; “Rename” changes names";
    case Remedy::TakeEverything: return text + "; “Everything” takes every tensor";
    default: return text;
    }
}

QString wordsOf(const Failure& failure)
{
    return qs(withField(failure.message.toStdString(), failure.remedy));
}

QString problemLines(const Plan& plan)
{
    std::vector<std::string> sentences;
    sentences.reserve(plan.problems.size());
    for (const auto& [text, remedy] : plan.problems) {
        sentences.push_back(withField(text, remedy));
    }
    return sentenceLines(sentences);
}

} // namespace

ConvertDialog::ConvertDialog(QWidget* parent, SurveyPtr survey)
    : QDialog(parent)
    , m_survey(std::move(survey))
    , m_inputs(new QWidget)
    , m_output(new QLineEdit)
    , m_format(new QComboBox)
    , m_folder(new QCheckBox("As a &model's folder, with config and tokenizer"))
    , m_source(new QComboBox)
    , m_decode(new QCheckBox("Decode the &quantized weights"))
    , m_average(new QCheckBox("Take the moving average (&EMA)"))
    , m_filter(new QLineEdit)
    , m_exclude(new QLineEdit)
    , m_skipDamaged(new QCheckBox("Skip &damaged tensors"))
    , m_naming(new QComboBox)
    , m_keepPrefix(new QCheckBox("&Keep the wrapper's prefix"))
    , m_renames(new QPlainTextEdit)
    , m_dtype(new QComboBox)
    , m_shardSize(new QLineEdit)
    , m_summary(headingLabel())
    , m_table(new TableView)
    , m_notes(dimLabel())
    , m_message(plainLabel())
    , m_progress(new QProgressBar)
    , m_convert(new QPushButton("&Convert"))
    , m_close(new QPushButton("Close"))
{
    setWindowTitle("Convert " + oneLine(fileNameOf(m_survey->checkpoint->path)));
    m_inputs->setLayout(makeForm());
    m_inputs->setFixedWidth(fontMetrics().averageCharWidth() * 56);
    m_table->setAccessibleName("Tensors to write");
    m_message->setObjectName("message");
    m_convert->setObjectName("convert");
    m_convert->setDefault(true);
    m_progress->hide();
    setLayout(columnOf({{rowOf({m_inputs, {columnOf({m_summary, {m_table, 1}, m_notes}), 1}}), 1},
        rowOf({{m_message, 1}, m_progress, m_convert, m_close})}));
    layout()->setContentsMargins(12, 12, 12, 12);
    resize(1180, 620);

    connect(m_format, &QComboBox::currentIndexChanged, this, &ConvertDialog::followFormat);
    connect(m_output, &QLineEdit::textChanged, this, &ConvertDialog::followExtension);
    connect(m_folder, &QCheckBox::toggled, this, &ConvertDialog::followFolder);
    for (auto* box : {m_format, m_source, m_naming, m_dtype}) {
        connect(box, &QComboBox::currentIndexChanged, this, &ConvertDialog::preview);
    }
    for (auto* box : {m_folder, m_decode, m_average, m_skipDamaged, m_keepPrefix}) {
        connect(box, &QCheckBox::toggled, this, &ConvertDialog::preview);
    }
    for (auto* edit : {m_filter, m_exclude, m_shardSize}) {
        connect(edit, &QLineEdit::textChanged, this, &ConvertDialog::preview);
    }
    connect(m_renames, &QPlainTextEdit::textChanged, this, &ConvertDialog::preview);
    connect(m_convert, &QPushButton::clicked, this, &ConvertDialog::confirm);
    connect(m_close, &QPushButton::clicked, this, &ConvertDialog::reject);
    connect(&m_ticker, &QTimer::timeout, this, &ConvertDialog::showStatus);
    preview();
}

ConvertDialog::~ConvertDialog()
{
    m_stop.request_stop();
    releaseInBackground(std::move(m_plan));
}

QFormLayout* ConvertDialog::makeForm()
{
    const auto& checkpoint = *m_survey->checkpoint;
    for (const auto& info : modelTargets()) {
        m_format->addItem(qs(formatNamed(info.name).title));
    }
    const auto target = checkpoint.format->loader == PythonLoader::Safetensors && !m_survey->hasTwoViews()
        ? Target::PyTorch
        : Target::Safetensors;
    m_format->setCurrentIndex(static_cast<int>(target));
    m_output->setText(suggestedOutputFor(checkpoint, target));
    const bool isData = isBatch(*m_survey);
    for (std::size_t i = 0; !isData && i < m_survey->networks.size(); ++i) {
        const auto& path = m_survey->networks[i].path;
        m_source->addItem(path.empty() ? "The model" : oneLine(path));
    }
    m_source->addItem("Everything, by path");
    m_source->setCurrentIndex(isData ? 0 : static_cast<int>(m_survey->chosenNetwork));
    m_source->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_naming->addItems({"Unchanged (also for MindTorch)", "PyTorch's layers", "MindSpore's layers"});
    m_dtype->addItem("Unchanged");
    for (const auto dtype : castTypes()) {
        m_dtype->addItem(qs(nameOf(dtype)));
    }
    m_filter->setPlaceholderText("A regular expression: ^encoder");
    m_exclude->setPlaceholderText("A regular expression");
    m_shardSize->setPlaceholderText("One file, or a size: 5GB");
    m_renames->setPlaceholderText("REGEX=REPLACEMENT, one a line; \\1 is the first group");
    m_renames->setTabChangesFocus(true);
    m_renames->setFixedHeight(fontMetrics().lineSpacing() * 5);
    auto* choose = new QPushButton("&Browse…");
    choose->setAutoDefault(false);
    connect(choose, &QPushButton::clicked, this, &ConvertDialog::browse);

    auto* form = new QFormLayout;
    form->setContentsMargins(0, 0, 8, 0);
    const auto add = [&](const QString& label, QWidget* field) {
        field->setObjectName(QString(label).remove('&'));
        form->addRow(labelFor(label, field), field);
    };
    m_output->setObjectName("Save as");
    form->addRow(labelFor("Save &as", m_output), rowOf({{m_output, 1}, choose}));
    add("&Format", m_format);
    form->addRow("", m_folder);
    add("&Shards of", m_shardSize);
    add("&Tensors", m_source);
    form->addRow("", m_decode);
    const bool isMerged = mergedAdapterOf(*m_survey->decoded) != nullptr;
    m_folder->setObjectName("folder");
    m_decode->setChecked(m_survey->checkpoint == m_survey->decoded);
    form->setRowVisible(m_folder, static_cast<bool>(checkpoint.config()));
    form->setRowVisible(m_decode, m_survey->hasTwoViews() && !isMerged);
    if (checkpoint.config() && m_survey->hasTwoViews() && m_decode->isChecked()) {
        m_folder->setChecked(true);
        followFolder(true);
    }
    form->addRow("", m_average);
    add("On&ly", m_filter);
    add("E&xcept", m_exclude);
    form->addRow("", m_skipDamaged);
    add("&Names", m_naming);
    form->addRow("", m_keepPrefix);
    add("&Rename", m_renames);
    add("Cast t&o", m_dtype);
    return form;
}

void ConvertDialog::browse()
{
    // Replacing is asked about later, once it is known which files are written.
    const auto path = QFileDialog::getSaveFileName(
        this, "Save as", fromPath(outputPath()), {}, nullptr, QFileDialog::DontConfirmOverwrite);
    if (!path.isEmpty()) {
        m_output->setText(path);
    }
}

void ConvertDialog::followFormat()
{
    const auto target = static_cast<Target>(m_format->currentIndex());
    const auto path = m_output->text();
    if (const auto named = targetOfExtension(path.toStdString()); named && named != target) {
        m_output->setText(path.left(path.lastIndexOf('.')) + qs(infoOf(target).extensions.front()));
    }
}

void ConvertDialog::followExtension()
{
    if (const auto named = targetOfExtension(m_output->text().toStdString())) {
        m_format->setCurrentIndex(static_cast<int>(*named));
    }
}

void ConvertDialog::followFolder(bool isFolder)
{
    const auto path = m_output->text();
    const bool hasExtension = targetOfExtension(path.toStdString()).has_value();
    if (isFolder && hasExtension) {
        const auto stem = path.left(path.lastIndexOf('.'));
        m_output->setText(stem
            + (!QFileInfo::exists(stem)                   ? ""
                    : mergedAdapterOf(*m_survey->decoded) ? "-merged"
                                                          : "-converted"));
    } else if (!isFolder && !hasExtension) {
        m_output->setText(
            path + qs(infoOf(static_cast<Target>(m_format->currentIndex())).extensions.front()));
    }
}

std::string ConvertDialog::outputPath() const
{
    return toPath(outputFolderFor(*m_survey->checkpoint).absoluteFilePath(m_output->text()));
}

ConvertOptions ConvertDialog::options() const
{
    ConvertOptions chosen{
        static_cast<Target>(m_format->currentIndex()), dtypeNamed(m_dtype->currentText().toStdString())};
    chosen.takesAll = m_source->currentIndex() == m_source->count() - 1;
    if (!chosen.takesAll) {
        chosen.network = m_survey->networks[static_cast<std::size_t>(m_source->currentIndex())].path;
        chosen.takesAverage = m_average->isChecked();
    }
    chosen.makesFolder = m_folder->isChecked();
    chosen.filter = m_filter->text().toStdString();
    chosen.exclude = m_exclude->text().toStdString();
    chosen.skipsDamaged = m_skipDamaged->isChecked();
    chosen.naming = static_cast<Naming>(m_naming->currentIndex());
    chosen.keepsPrefix = m_keepPrefix->isChecked();
    for (const auto& line : m_renames->toPlainText().split('\n', Qt::SkipEmptyParts)) {
        chosen.renames.push_back(line.toStdString());
    }
    return chosen;
}

void ConvertDialog::preview()
{
    const auto chosen = options();
    const bool mayShard = chosen.target == Target::Safetensors;
    m_shardSize->setEnabled(mayShard);
    m_average->setEnabled(!chosen.takesAll && std::ranges::any_of(m_survey->networks, &Network::isEma));
    // A folder always gets the plain model.
    m_decode->setEnabled(!chosen.makesFolder);
    m_decode->setChecked(m_decode->isChecked() || chosen.makesFolder);
    m_convert->setEnabled(false);
    releaseInBackground(std::move(m_plan));
    m_previewJob.start(
        [survey = m_survey, wanted = chosen,
            view = m_decode->isChecked() || chosen.makesFolder ? ckptview::View::Decoded
                                                               : ckptview::View::Stored,
            shardSize = mayShard ? m_shardSize->text().toStdString() : ""]() mutable {
            wanted.maxShardBytes = shardSize.empty() ? 0 : parseByteSize(shardSize);
            return std::make_shared<const Plan>(planConversion(inView(survey, view), wanted));
        },
        [this](std::shared_ptr<const Plan> plan) { showPlan(std::move(plan)); },
        [this](const Failure& failure) { say(wordsOf(failure), true); });
}

void ConvertDialog::showPlan(std::shared_ptr<const Plan> plan)
{
    m_plan = std::move(plan);
    const bool isWritable = m_plan->problems.empty();
    const auto guesses = m_plan->guessCount();
    m_summary->setText(!isWritable
            ? "This cannot be written"
            : qs(planSummary(*m_plan)
                  + (guesses > 0 ? "; check the guess for " + counted(guesses, "tensor") : "")));
    m_table->setTable(planTable(m_plan));
    auto notes = m_plan->warnings;
    notes.insert(notes.begin(), "Left behind: " + leftBehindText(*m_plan) + ".");
    std::vector<std::string> companions;
    for (const auto& companion : m_plan->companions) {
        companions.push_back(companion.name);
    }
    if (!companions.empty()) {
        notes.insert(notes.begin(), "Goes along: " + listed(companions, 6) + ".");
    }
    const auto& checkpoint = *m_plan->survey->checkpoint;
    std::vector<bool> isTaken(checkpoint.tensors.size());
    for (const auto& tensor : m_plan->tensors) {
        isTaken.at(tensor.source) = true;
    }
    const auto fetched = 2 * remoteBytesOf(checkpoint, [&](TensorId id) -> bool { return isTaken[id]; });
    if (fetched > 0) {
        notes.insert(notes.begin(),
            "Fetches up to " + humanBytes(fetched) + ": the values, and again to prove the result.");
    }
    m_convert->setText(fetched > 0 ? "Fetch " + qs(humanBytes(fetched)) + " and &convert" : "&Convert");
    setOrHide(m_notes, m_plan->tensors.empty() ? "" : sentenceLines(notes));
    say(problemLines(*m_plan), true);
    m_convert->setEnabled(isWritable);
}

void ConvertDialog::confirm()
{
    setBusy(true);
    m_writeJob.start([plan = m_plan, path = outputPath()] { return checkOutputs(*plan, path); },
        [this](const std::vector<std::string>& existing) {
            if (m_stop.stop_requested() || existing.empty()) {
                write(false);
                return;
            }
            setBusy(false);
            auto* box = new QMessageBox(
                QMessageBox::Question, "Replace?", {}, QMessageBox::Yes | QMessageBox::No, this);
            box->setTextFormat(Qt::PlainText);
            box->setText(QString("Replace %1?").arg(fromPath(listed(existing))));
            box->setDefaultButton(QMessageBox::No);
            box->setAttribute(Qt::WA_DeleteOnClose);
            connect(box->button(QMessageBox::Yes), &QPushButton::clicked, this, [this] {
                setBusy(true);
                write(true);
            });
            box->open();
        },
        [this](const Failure& failure) {
            setBusy(false);
            say(wordsOf(failure), true);
        });
}

void ConvertDialog::write(bool overwrites)
{
    m_writeJob.start(
        [this, plan = m_plan, path = outputPath(), overwrites, stop = m_stop.get_token()](
            const Job::Post& post) -> QString {
            const auto conversion = std::make_shared<Conversion>(*plan, path, overwrites);
            post([this, conversion] { m_conversion = conversion; });
            try {
                const CancelScope scope(stop);
                const auto result = conversion->run();
                std::vector<std::string> lines{"Wrote "
                    + (plan->companions.empty() ? result.paths.back() : path) + ": "
                    + planSummary(result.plan) + ", read back and equal."};
                // Reading may have found damage that the preview could not know.
                if (result.plan.tensors.size() != plan->tensors.size()) {
                    lines.push_back("Left behind: " + leftBehindText(result.plan) + ".");
                }
                std::ranges::copy_if(
                    result.plan.warnings, std::back_inserter(lines), [&](const auto& warning) {
                        return std::ranges::find(plan->warnings, warning) == plan->warnings.end();
                    });
                return sentenceLines(lines);
            } catch (const Cancelled&) {
                return "Cancelled; nothing was written.";
            }
        },
        [this](const QString& outcome) {
            setBusy(false);
            say(outcome, false);
        },
        [this](const Failure& failure) {
            setBusy(false);
            say(wordsOf(failure), true);
        });
}

void ConvertDialog::showStatus()
{
    if (m_conversion && !m_stop.stop_requested()) {
        const auto status = m_conversion->status();
        say(qs(status.stage) + "…", false);
        m_progress->setValue(static_cast<int>(100 * status.fraction));
    }
}

void ConvertDialog::setBusy(bool isBusy)
{
    m_close->setText(isBusy ? "Cancel" : "Close");
    m_close->setFocus();
    m_inputs->setEnabled(!isBusy);
    m_convert->setEnabled(!isBusy);
    m_progress->setValue(0);
    m_progress->setVisible(isBusy);
    releaseInBackground(std::move(m_conversion));
    if (isBusy) {
        m_stop = {};
        m_ticker.start(100);
    } else {
        m_ticker.stop();
    }
}

void ConvertDialog::say(const QString& text, bool isAlarm)
{
    auto inks = palette();
    if (isAlarm) {
        inks.setColor(QPalette::WindowText, colours().error.ink);
    }
    m_message->setPalette(inks);
    m_message->setText(text);
}

void ConvertDialog::reject()
{
    if (m_ticker.isActive()) {
        m_stop.request_stop();
        say("Cancelling…", false);
    } else {
        QDialog::reject();
    }
}

void showConvertDialog(QWidget* parent, const SurveyPtr& survey)
{
    auto* dialog = new ConvertDialog(parent, survey);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->open();
}

void saveTensorAsNpy(QWidget* parent, const SurveyPtr& survey, TensorId tensor)
{
    const auto plan = planTensor(survey, tensor);
    if (!plan.problems.empty()) {
        showError(parent, problemLines(plan));
        return;
    }
    const auto key = survey->checkpoint->tensors[tensor].key();
    const auto path = askWhereToSave(parent, key.empty() ? "tensor" : qs(key),
        "NumPy array of " + qs(nameOf(plan.tensors.front().dtype)), "npy");
    if (!path.isEmpty()) {
        saveInBackground(
            parent, path, [plan](const std::string& target) { Conversion(plan, target, true).run(); });
    }
}

} // namespace ckptview::ui
