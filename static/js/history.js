// Dates are read in the viewer's zone, unless a shared link names one. Links stay short.
const form = document.querySelector("form.search");
form?.addEventListener("formdata", ({ formData }) => {
  formData.set("zone", formData.get("zone") || Intl.DateTimeFormat().resolvedOptions().timeZone);
  if (!formData.get("since") && !formData.get("until")) formData.delete("zone");
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

document.getElementById("print")?.addEventListener("click", () => print());
